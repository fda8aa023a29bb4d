package redisnode

import (
	"context"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// The parts of gopher-lua's libraries that scripts get as they are, or behind a guard.
var keptNames = map[string]string{
	"_G":     "_VERSION assert error getmetatable ipairs next pairs rawequal rawget rawset select setmetatable tonumber tostring type unpack",
	"string": "byte char len lower rep reverse sub upper",
	"table":  "concat getn insert maxn remove sort",
	"math":   "abs ceil exp floor fmod huge log log10 max min modf pi pow sqrt",
}

// What Redis has and we do not. Reading one of these names stops the run.
var missingNames = map[string]string{
	"_G":     "bit cmsgpack collectgarbage coroutine gcinfo load loadstring os struct",
	"string": "dump gfind",
	"table":  "foreach foreachi setn",
	"math":   "acos asin atan atan2 cos cosh deg frexp ldexp mod rad random randomseed sin sinh tan tanh",
	"redis":  "REDIS_VERSION REDIS_VERSION_NUM acl_check_cmd breakpoint debug set_repl",
	"cjson":  "decode_invalid_numbers decode_max_depth encode_invalid_numbers encode_keep_buffer encode_max_depth encode_number_precision encode_sparse_array new",
}

const errReadOnlyTable = "Attempt to modify a readonly table"

var stateOptions = lua.Options{SkipOpenLibs: true, RegistrySize: 256, RegistryMaxSize: 1 << 16, RegistryGrowStep: 1024}

func newInterpreter() *interpreter {
	l := lua.NewState(stateOptions)
	in := &interpreter{state: l, views: map[*lua.LTable]*lua.LTable{}, budget: budget{Context: context.Background()}}
	in.onError = l.NewFunction(in.noteErrorLine)
	for _, open := range []lua.LGFunction{lua.OpenBase, lua.OpenString, lua.OpenTable, lua.OpenMath} {
		l.Push(l.NewFunction(open))
		l.Call(0, 0)
	}
	libraries := map[string]*lua.LTable{"redis": in.redisLibrary(), "cjson": in.jsonLibrary()}
	for name, kept := range keptNames {
		libraries[name] = l.NewTable()
		for member := range strings.FieldsSeq(kept) {
			libraries[name].RawSetString(member, l.GetField(l.GetGlobal(name), member))
		}
	}
	in.globals = libraries["_G"]
	in.correctLibraries(libraries["string"], libraries["table"], libraries["math"])
	in.guardViews(libraries["table"])
	for name, library := range libraries {
		in.globals.RawSetString(name, in.readOnlyView(name, library))
	}

	stringMethods := l.NewTable()
	stringMethods.RawSetString("__index", in.globals.RawGetString("string"))
	stringMethods.RawSetString("__metatable", lua.LFalse)
	l.SetMetatable(lua.LString(""), stringMethods)
	l.Env = in.globals.RawGetString("_G").(*lua.LTable)
	l.SetContext(&in.budget)
	return in
}

// readOnlyView returns an empty table through which a library can be read but not changed.
func (in *interpreter) readOnlyView(name string, library *lua.LTable) *lua.LTable {
	l := in.state
	library.Metatable = l.SetFuncs(l.NewTable(), map[string]lua.LGFunction{"__index": func(l *lua.LState) int {
		member := l.ToString(2)
		for missing := range strings.FieldsSeq(missingNames[name]) {
			if member == missing {
				return in.unmodelled("Lua's " + strings.TrimPrefix(name+"."+member, "_G."))
			}
		}
		if name == "_G" {
			l.RaiseError("Script attempted to access nonexistent global variable '%s'", member)
		}
		return 0
	}})
	meta := l.SetFuncs(l.NewTable(), map[string]lua.LGFunction{"__newindex": func(l *lua.LState) int {
		l.RaiseError(errReadOnlyTable)
		return 0
	}})
	meta.RawSetString("__index", library)
	meta.RawSetString("__metatable", lua.LFalse)
	view := l.NewTable()
	view.Metatable = meta
	in.views[view] = library
	return view
}

// guardViews covers the functions that would get round a view's metatable.
func (in *interpreter) guardViews(table *lua.LTable) {
	isView := func(l *lua.LState) bool { return in.views[l.ToTable(1)] != nil }
	refuse := func(l *lua.LState) {
		l.CheckTable(1) // gopher-lua would let a script set the metatable of all numbers
		if isView(l) {
			l.RaiseError(errReadOnlyTable)
		}
	}
	before(in.globals, "rawset setmetatable", refuse)
	before(table, "insert", refuse)
	before(in.globals, "next pairs rawget", func(l *lua.LState) {
		if isView(l) {
			in.unmodelled("a script that inspects a Lua library")
		}
	})
}

// before makes functions of a library run prepare first.
func before(library *lua.LTable, names string, prepare func(l *lua.LState)) {
	for name := range strings.FieldsSeq(names) {
		function := library.RawGetString(name).(*lua.LFunction)
		original := function.GFunction
		function.GFunction = func(l *lua.LState) int {
			prepare(l)
			return original(l)
		}
	}
}

func (in *interpreter) redisLibrary() *lua.LTable {
	l := in.state
	library := l.SetFuncs(l.NewTable(), map[string]lua.LGFunction{
		"call":               func(l *lua.LState) int { return in.command(l, true) },
		"pcall":              func(l *lua.LState) int { return in.command(l, false) },
		"error_reply":        errorReply,
		"status_reply":       statusReply,
		"sha1hex":            func(l *lua.LState) int { return result(l, lua.LString(sha1Hex(lua.LVAsString(asText(l.CheckAny(1)))))) },
		"log":                func(*lua.LState) int { return 0 },
		"replicate_commands": func(l *lua.LState) int { return result(l, lua.LTrue) },
		"setresp": func(l *lua.LState) int {
			if l.CheckInt(1) != 2 {
				in.unmodelled("Lua's redis.setresp")
			}
			return 0
		},
	})
	for level, name := range []string{"LOG_DEBUG", "LOG_VERBOSE", "LOG_NOTICE", "LOG_WARNING"} {
		library.RawSetString(name, lua.LNumber(level))
	}
	return library
}

const errReplyArguments = "ERR wrong number or type of arguments"

func errorReply(l *lua.LState) int {
	given, ok := l.Get(1).(lua.LString)
	if !ok || l.GetTop() != 1 {
		return result(l, fieldTable(l, "err", errReplyArguments))
	}
	// Redis takes the first word for the error's code only if more follows.
	code, message, coded := strings.Cut(strings.TrimPrefix(string(given), "-"), " ")
	if !coded {
		code, message = "ERR", code
	}
	return result(l, fieldTable(l, "err", code+" "+strings.Trim(message, "\r\n")))
}

func statusReply(l *lua.LState) int {
	given, ok := l.Get(1).(lua.LString)
	if !ok || l.GetTop() != 1 {
		return result(l, fieldTable(l, "err", errReplyArguments))
	}
	return result(l, fieldTable(l, "ok", string(given)))
}

func result(l *lua.LState, v lua.LValue) int {
	l.Push(v)
	return 1
}

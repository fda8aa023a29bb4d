package redisnode

import (
	"crypto/sha1"
	"encoding/hex"
	"slices"
	"strings"
	"sync"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"
)

const (
	chunkName = "user_script"
	// maxCompiled bounds the cache, for programs that build a new script for every call.
	maxCompiled = 1024
)

// A script is compiled code. It never changes, so all nodes and runs share it.
type script struct {
	sha         string
	proto       *lua.FunctionProto
	setsGlobals bool // it assigns to a global somewhere
}

var compiled = struct {
	sync.Mutex
	bySource map[string]*script
}{bySource: map[string]*script{}}

func compile(source string) (*script, error) {
	compiled.Lock()
	defer compiled.Unlock()
	if s := compiled.bySource[source]; s != nil {
		return s, nil
	}
	chunk, err := parse.Parse(strings.NewReader(source), chunkName)
	if err != nil {
		return nil, err
	}
	if err := rewrite(chunk); err != nil {
		return nil, err
	}
	proto, err := lua.Compile(chunk, chunkName)
	if err != nil {
		return nil, err
	}
	proto.IsVarArg &^= lua.VarArgNeedsArg // as in Lua 5.1, a chunk has no arg table; building one is costly
	if len(compiled.bySource) >= maxCompiled {
		clear(compiled.bySource)
	}
	s := &script{sha: sha1Hex(source), proto: proto, setsGlobals: setsGlobals(proto)}
	compiled.bySource[source] = s
	return s, nil
}

func setsGlobals(proto *lua.FunctionProto) bool {
	const opcodeShift = 26
	return slices.ContainsFunc(proto.FunctionPrototypes, setsGlobals) ||
		slices.ContainsFunc(proto.Code, func(instruction uint32) bool { return int(instruction>>opcodeShift) == lua.OP_SETGLOBAL })
}

func sha1Hex(text string) string {
	sum := sha1.Sum([]byte(text))
	return hex.EncodeToString(sum[:])
}

package redisnode

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// jsonLibrary is cjson. Objects keep the order in which their fields were set, never Go's map order.
func (in *interpreter) jsonLibrary() *lua.LTable {
	l := in.state
	null := l.NewUserData()
	library := l.SetFuncs(l.NewTable(), map[string]lua.LGFunction{
		"encode": func(l *lua.LState) int { return result(l, lua.LString(in.appendJSON(nil, l.CheckAny(1), 0))) },
		"decode": func(l *lua.LState) int {
			text := l.CheckString(1)
			if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
				l.RaiseError("%s", err)
			}
			decoder := json.NewDecoder(strings.NewReader(text))
			decoder.UseNumber()
			return result(l, decodeJSON(l, decoder, null))
		},
	})
	library.RawSetString("null", null)
	return library
}

// decodeJSON reads one value from text that is known to be valid.
func decodeJSON(l *lua.LState, decoder *json.Decoder, null lua.LValue) lua.LValue {
	token, _ := decoder.Token()
	switch token := token.(type) {
	case string:
		return lua.LString(token)
	case json.Number:
		return asNumber(lua.LString(token))
	case bool:
		return lua.LBool(token)
	case json.Delim:
		table := l.CreateTable(0, 0)
		for i := 1; decoder.More(); i++ {
			var key lua.LValue = lua.LNumber(i)
			if token == '{' {
				key = decodeJSON(l, decoder, null)
			}
			table.RawSet(key, decodeJSON(l, decoder, null))
		}
		_, _ = decoder.Token() // the closing bracket
		return table
	}
	return null
}

func (in *interpreter) appendJSON(out []byte, v lua.LValue, depth int) []byte {
	switch v := v.(type) {
	case lua.LString:
		return appendJSONString(out, string(v))
	case lua.LNumber:
		if f := float64(v); math.IsInf(f, 0) || math.IsNaN(f) {
			in.state.RaiseError("Cannot serialise number: must not be NaN or Inf")
		}
		return append(out, formatNumber(float64(v))...)
	case lua.LBool:
		return append(out, v.String()...)
	case *lua.LTable:
		return in.appendJSONTable(out, v, depth+1)
	case *lua.LFunction:
		in.state.RaiseError("Cannot serialise function: type not supported")
	}
	return append(out, "null"...)
}

func (in *interpreter) appendJSONTable(out []byte, t *lua.LTable, depth int) []byte {
	if depth > maxDepth {
		in.state.RaiseError("Cannot serialise, excessive nesting (%d)", depth)
	}
	var keys []lua.LValue
	isArray, length := true, 0
	for key, _ := t.Next(lua.LNil); key != lua.LNil; key, _ = t.Next(key) {
		keys = append(keys, key)
		index, _ := key.(lua.LNumber)
		isArray = isArray && index >= 1 && index <= math.MaxInt32 && float64(index) == math.Trunc(float64(index))
		length = max(length, int(index))
	}
	if isArray && length > 0 {
		if length > 10 && length > 2*len(keys) {
			in.state.RaiseError("Cannot serialise table: excessively sparse array")
		}
		separator := byte('[')
		for i := range length {
			out = in.appendJSON(append(out, separator), t.RawGet(lua.LNumber(i+1)), depth)
			separator = ','
		}
		return append(out, ']')
	}
	out = append(out, '{')
	for i, key := range keys {
		name, ok := asText(key).(lua.LString)
		if !ok {
			in.state.RaiseError("Cannot serialise %s: table key must be a number or string", key.Type())
		}
		if i > 0 {
			out = append(out, ',')
		}
		out = in.appendJSON(append(appendJSONString(out, string(name)), ':'), t.RawGet(key), depth)
	}
	return append(out, '}')
}

// appendJSONString escapes as cjson does: slashes too, and nothing above ASCII.
func appendJSONString(out []byte, text string) []byte {
	const special, escapes = "\"\\/\b\f\n\r\t", `"\/bfnrt`
	out = append(out, '"')
	for _, b := range []byte(text) {
		if i := strings.IndexByte(special, b); i >= 0 {
			out = append(out, '\\', escapes[i])
		} else if b < ' ' || b == 0x7f {
			out = fmt.Appendf(out, `\u%04x`, b)
		} else {
			out = append(out, b)
		}
	}
	return append(out, '"')
}

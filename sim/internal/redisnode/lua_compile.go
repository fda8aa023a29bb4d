package redisnode

import (
	"crypto/sha1"
	"encoding/hex"
	"reflect"
	"strings"
	"sync"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

const (
	chunkName = "user_script"
	// maxCompiled bounds the cache, for programs that build a new script for every call.
	maxCompiled = 1024

	// These globals cannot be written as identifiers, so no script's own name hides them.
	asTextName   = "(text)"
	asNumberName = "(number)"
)

// A script is compiled code. It never changes, so all nodes and runs share it.
type script struct {
	sha   string
	proto *lua.FunctionProto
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
	addCoercions(reflect.ValueOf(chunk))
	proto, err := lua.Compile(chunk, chunkName)
	if err != nil {
		return nil, err
	}
	if len(compiled.bySource) >= maxCompiled {
		clear(compiled.bySource)
	}
	s := &script{sha: sha1Hex(source), proto: proto}
	compiled.bySource[source] = s
	return s, nil
}

func sha1Hex(text string) string {
	sum := sha1.Sum([]byte(text))
	return hex.EncodeToString(sum[:])
}

// addCoercions makes Lua's implicit conversions go through our own functions. gopher-lua's differ from
// Lua 5.1's: it prints a microsecond time in full, reads "010" as 8, and refuses a string as a loop bound.
func addCoercions(node reflect.Value) {
	switch node.Kind() {
	case reflect.Interface:
		addCoercions(node.Elem())
	case reflect.Slice:
		for i := range node.Len() {
			addCoercions(node.Index(i))
		}
	case reflect.Pointer:
		if node.IsNil() {
			return
		}
		for i := range node.Elem().NumField() {
			addCoercions(node.Elem().Field(i))
		}
		switch n := node.Interface().(type) {
		case *ast.StringConcatOpExpr:
			coerce(asTextName, &n.Lhs, &n.Rhs)
		case *ast.ArithmeticOpExpr:
			coerce(asNumberName, &n.Lhs, &n.Rhs)
		case *ast.UnaryMinusOpExpr:
			coerce(asNumberName, &n.Expr)
		case *ast.NumberForStmt:
			coerce(asNumberName, &n.Init, &n.Limit, &n.Step)
		}
	}
}

func coerce(function string, operands ...*ast.Expr) {
	for _, operand := range operands {
		switch (*operand).(type) {
		case nil:
			continue
		case *ast.StringExpr, *ast.StringConcatOpExpr:
			if function == asTextName {
				continue
			}
		case *ast.NumberExpr, *ast.ArithmeticOpExpr, *ast.UnaryMinusOpExpr, *ast.UnaryLenOpExpr:
			if function == asNumberName {
				continue
			}
		}
		name := &ast.IdentExpr{Value: function}
		wrapped := &ast.FuncCallExpr{Func: name, Args: []ast.Expr{*operand}, AdjustRet: true}
		for _, added := range []ast.Expr{name, wrapped} {
			added.SetLine((*operand).Line())
			added.SetLastLine((*operand).LastLine())
		}
		*operand = wrapped
	}
}

package redisnode

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/yuin/gopher-lua/ast"
)

// These globals cannot be written as identifiers, so no name in a script hides them.
const (
	asTextName   = "(text)"
	asNumberName = "(number)"
)

// rewrite changes a parsed script so that gopher-lua runs it as Lua 5.1 would.
func rewrite(chunk []ast.Stmt) (err error) {
	walk(reflect.ValueOf(chunk), func(node ast.PositionHolder) ast.PositionHolder {
		switch n := node.(type) {
		case *ast.StringConcatOpExpr:
			coerce(asTextName, &n.Lhs, &n.Rhs)
		case *ast.ArithmeticOpExpr:
			coerce(asNumberName, &n.Lhs, &n.Rhs)
		case *ast.UnaryMinusOpExpr:
			coerce(asNumberName, &n.Expr)
		case *ast.NumberForStmt:
			coerce(asNumberName, &n.Init, &n.Limit, &n.Step)
			n.Stmts = padded(n.Stmts, n)
		case *ast.GenericForStmt:
			n.Stmts = padded(n.Stmts, n)
		case *ast.RepeatStmt:
			n.Stmts = padded(n.Stmts, n)
		case *ast.WhileStmt: // the test moves inside, behind the padding
			exit := placed(&ast.IfStmt{Condition: n.Condition, Else: []ast.Stmt{placed(&ast.BreakStmt{}, n)}}, n)
			n.Condition, n.Stmts = placed(&ast.TrueExpr{}, n), padded(slices.Insert(n.Stmts, 0, ast.Stmt(exit)), n)
		case *ast.AssignStmt:
			_, logical := n.Rhs[0].(*ast.LogicalOpExpr)
			call, isCall := n.Rhs[0].(*ast.FuncCallExpr)
			if logical || isCall && call.AdjustRet || len(n.Lhs) > 1 || len(n.Rhs) > 1 {
				return splitAssignment(n)
			}
		case *ast.GotoStmt, *ast.LabelStmt:
			err = fmt.Errorf("%s:%d: Lua 5.1 has no goto", chunkName, n.Line())
		}
		return node
	})
	return err
}

// walk replaces each statement and expression under v by what change returns, innermost first.
func walk(v reflect.Value, change func(ast.PositionHolder) ast.PositionHolder) {
	switch v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i), change)
		}
	case reflect.Pointer:
		for i := 0; !v.IsNil() && i < v.Elem().NumField(); i++ {
			walk(v.Elem().Field(i), change)
		}
	case reflect.Interface:
		if node, ok := v.Interface().(ast.PositionHolder); ok {
			walk(v.Elem(), change)
			v.Set(reflect.ValueOf(change(node)))
		}
	}
}

// placed gives a new node the source lines of an old one, for error messages.
func placed[N ast.PositionHolder](node N, at ast.PositionHolder) N {
	node.SetLine(at.Line())
	node.SetLastLine(at.LastLine())
	return node
}

// coerce sends implicit conversions through our own functions. gopher-lua prints a time in
// microseconds in full, reads "010" as 8, and refuses a string as a loop bound.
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
		name := placed(&ast.IdentExpr{Value: function}, *operand)
		*operand = placed(&ast.FuncCallExpr{Func: name, Args: []ast.Expr{*operand}, AdjustRet: true}, *operand)
	}
}

// padded starts a loop's body with "local p; if false then return function() return p end end".
// That avoids two faults of gopher-lua: a backward jump goes astray if it lands on another jump, and
// break closes no captured variable unless one belongs to the loop's outermost block.
func padded(body []ast.Stmt, loop ast.Stmt) []ast.Stmt {
	const name = "(padding)"
	returning := func(e ast.Expr) []ast.Stmt {
		return []ast.Stmt{placed(&ast.ReturnStmt{Exprs: []ast.Expr{placed(e, loop)}}, loop)}
	}
	closure := &ast.FunctionExpr{ParList: &ast.ParList{}, Stmts: returning(&ast.IdentExpr{Value: name})}
	return append([]ast.Stmt{
		placed(&ast.LocalAssignStmt{Names: []string{name}}, loop),
		placed(&ast.IfStmt{Condition: placed(&ast.FalseExpr{}, loop), Then: returning(closure)}, loop),
	}, body...)
}

// splitAssignment evaluates everything into temporaries before it assigns, last target first.
// gopher-lua assigns as it goes, so that "a, b = b, a" loses a, and "a = f() and b" leaves a
// as it was when f() is false. If a is a function's last parameter, "a = (f())" overwrites its locals.
func splitAssignment(n *ast.AssignStmt) ast.Stmt {
	temporaries := placed(&ast.LocalAssignStmt{}, n)
	temporary := func() ast.Expr {
		name := fmt.Sprintf("(temporary %d)", len(temporaries.Names))
		temporaries.Names = append(temporaries.Names, name)
		return placed(&ast.IdentExpr{Value: name}, n)
	}
	for _, target := range n.Lhs {
		if element, ok := target.(*ast.AttrGetExpr); ok {
			temporaries.Exprs = append(temporaries.Exprs, element.Object, element.Key)
			element.Object, element.Key = temporary(), temporary()
		}
	}
	temporaries.Exprs = append(temporaries.Exprs, n.Rhs...)
	block := []ast.Stmt{temporaries}
	for _, target := range n.Lhs {
		assignment := placed(&ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{temporary()}}, n)
		block = slices.Insert(block, 1, ast.Stmt(assignment))
	}
	return placed(&ast.DoBlockStmt{Stmts: block}, n)
}

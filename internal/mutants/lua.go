package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

// mutateLua finds a script's mutants. The parser keeps no columns, so the script is printed anew, with the switches in it.
func mutateLua(c *census, name, text string) (string, error) {
	chunk, err := parse.Parse(strings.NewReader(text), name)
	if err != nil {
		return "", err
	}
	return luaPrinter{census: c, file: name, function: "top"}.block(chunk), nil
}

func (p luaPrinter) add(n ast.PositionHolder, operator, before, after, within string) int {
	return p.census.add(mutant{file: p.file, function: p.function, line: n.Line(), operator: operator, before: before, after: after, within: within})
}

// switchedStatement returns text, the printed form of s, with its switch if it has one.
func (p luaPrinter) switchedStatement(s ast.Stmt, text string) string {
	switch s.(type) {
	case *ast.AssignStmt, *ast.FuncCallStmt, *ast.ReturnStmt, *ast.BreakStmt:
		if n := p.add(s, remove, plainLua.statement(s), "(nothing)", ""); n > 0 {
			return fmt.Sprintf("if not redis.mutant(%d) then %s end", n, text)
		}
	}
	return text
}

// A switch in an expression is a function that is called on the spot. It evaluates each operand once, and keeps nil apart from false.

func (p luaPrinter) switchedCondition(e ast.Expr, text string) string {
	after := plainLua.expression(&ast.UnaryNotOpExpr{Expr: e})
	if not, ok := e.(*ast.UnaryNotOpExpr); ok {
		after = plainLua.expression(not.Expr)
	}
	if n := p.add(e, negate, plainLua.expression(e), after, ""); n > 0 {
		return fmt.Sprintf("(function(v) if redis.mutant(%d) then return not v end return v end)(%s)", n, text)
	}
	return text
}

// switchedComparison asks only when the two sides are equal, as switches.Compare does.
func (p luaPrinter) switchedComparison(e *ast.RelationalOpExpr, left, right string) string {
	if moved := movedBound[e.Operator]; moved != "" {
		after := plainLua.expression(&ast.RelationalOpExpr{Operator: moved, Lhs: e.Lhs, Rhs: e.Rhs})
		if n := p.add(e, bound, plainLua.expression(e), after, ""); n > 0 {
			return fmt.Sprintf("(function(a, b) if a == b and redis.mutant(%d) then return a %s b end return a %s b end)(%s, %s)", n, moved, e.Operator, left, right)
		}
	}
	return left + " " + e.Operator + " " + right
}

// switchedConstant takes a number in quotes for a number, as Redis does.
func (p luaPrinter) switchedConstant(e ast.Expr, literal string) string {
	text := literal
	change := func(operator, after string) {
		if n := p.add(e, operator, literal, after, p.within); n > 0 {
			text = fmt.Sprintf("(function() if redis.mutant(%d) then return %s end return %s end)()", n, after, text)
		}
	}
	digits := strings.Trim(literal, "'")
	if number, err := strconv.ParseInt(digits, 10, 64); err == nil {
		for _, s := range shifts(number) {
			change(s.operator, strings.Replace(literal, digits, strconv.FormatInt(s.value, 10), 1))
		}
	} else if literal == "true" || literal == "false" {
		change(flip, strconv.FormatBool(literal != "true"))
	}
	return text
}

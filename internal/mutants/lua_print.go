package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/yuin/gopher-lua/ast"
)

// luaPrinter turns a parsed script back into text. With a census, it offers each node to the mutations in lua.go.
type luaPrinter struct {
	census         *census
	file, function string
	within         string // the expression or statement around the node
}

var plainLua luaPrinter

func (p luaPrinter) block(statements []ast.Stmt) (text string) {
	for _, s := range statements {
		line := p.statement(s)
		if p.census != nil {
			line = p.switchedStatement(s, line)
		}
		text += line + "\n"
	}
	return text
}

func (p luaPrinter) statement(statement ast.Stmt) string {
	p.within = ""
	switch statement.(type) {
	case *ast.AssignStmt, *ast.LocalAssignStmt, *ast.ReturnStmt:
		if p.census != nil {
			p.within = plainLua.statement(statement)
		}
	}
	switch s := statement.(type) {
	case *ast.AssignStmt:
		return p.list(s.Lhs...) + " = " + p.list(s.Rhs...)
	case *ast.LocalAssignStmt:
		if len(s.Exprs) == 0 {
			return "local " + strings.Join(s.Names, ", ")
		}
		if f, ok := s.Exprs[0].(*ast.FunctionExpr); ok && len(s.Names) == 1 {
			p.function = s.Names[0]
			return "local function " + p.function + p.body(f)
		}
		return "local " + strings.Join(s.Names, ", ") + " = " + p.list(s.Exprs...)
	case *ast.FuncCallStmt:
		return p.expression(s.Expr)
	case *ast.DoBlockStmt:
		return "do\n" + p.block(s.Stmts) + "end"
	case *ast.WhileStmt:
		return "while " + p.operand(s.Condition, 0, asCondition) + " do\n" + p.block(s.Stmts) + "end"
	case *ast.RepeatStmt:
		return "repeat\n" + p.block(s.Stmts) + "until " + p.operand(s.Condition, 0, asCondition)
	case *ast.IfStmt:
		text := "if " + p.operand(s.Condition, 0, asCondition) + " then\n" + p.block(s.Then)
		if len(s.Else) > 0 {
			text += "else\n" + p.block(s.Else)
		}
		return text + "end"
	case *ast.NumberForStmt:
		text := "for " + s.Name + " = " + p.list(s.Init, s.Limit)
		if s.Step != nil {
			text += ", " + p.expression(s.Step)
		}
		return text + " do\n" + p.block(s.Stmts) + "end"
	case *ast.GenericForStmt:
		return "for " + strings.Join(s.Names, ", ") + " in " + p.list(s.Exprs...) + " do\n" + p.block(s.Stmts) + "end"
	case *ast.ReturnStmt:
		return "return " + p.list(s.Exprs...)
	case *ast.BreakStmt:
		return "break"
	}
	panic(fmt.Sprintf("%s:%d: cannot print a %T", p.file, statement.Line(), statement))
}

func (p luaPrinter) body(f *ast.FunctionExpr) string {
	parameters := strings.Join(f.ParList.Names, ", ")
	if f.ParList.HasVargs {
		parameters = strings.TrimPrefix(parameters+", ...", ", ")
	}
	return "(" + parameters + ")\n" + p.block(f.Stmts) + "end"
}

func (p luaPrinter) list(expressions ...ast.Expr) string {
	var texts []string
	for _, e := range expressions {
		texts = append(texts, p.expression(e))
	}
	return strings.Join(texts, ", ")
}

// How tightly expressions bind.
const (
	orLevel = iota + 1
	andLevel
	comparisonLevel
	concatLevel
	sumLevel
	productLevel
	unaryLevel
	powerLevel
	literalLevel
	prefixLevel // can be called or indexed
)

var operatorLevels = map[string]int{
	"or": orLevel, "and": andLevel, "+": sumLevel, "-": sumLevel, "*": productLevel, "/": productLevel, "%": productLevel, "^": powerLevel,
}

// role is what an expression's value is used for.
type role int

const (
	asValue role = iota
	asCondition
	asNegated // a condition under a not, which is negated in its place
)

func (p luaPrinter) expression(e ast.Expr) string { return p.operand(e, 0, asValue) }

// operand puts e in parentheses if it binds less tightly than least.
func (p luaPrinter) operand(e ast.Expr, least int, r role) string {
	text, level := p.bare(e, r)
	_, comparison := e.(*ast.RelationalOpExpr)
	if p.census != nil && level != literalLevel && (r == asCondition || r == asValue && comparison) {
		text = p.switchedCondition(e, text)
	}
	if level < least {
		return "(" + text + ")"
	}
	return text
}

var luaName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (p luaPrinter) bare(expression ast.Expr, r role) (text string, level int) {
	if literal := luaLiteral(expression); literal != "" && p.census != nil {
		return p.switchedConstant(expression, literal), literalLevel
	} else if literal != "" {
		return literal, literalLevel
	}
	if p.census != nil {
		p.within = plainLua.expression(expression)
	}
	switch e := expression.(type) {
	case *ast.IdentExpr:
		return e.Value, prefixLevel
	case *ast.Comma3Expr:
		return oneValue("...", e.AdjustRet), literalLevel
	case *ast.AttrGetExpr:
		object := p.operand(e.Object, prefixLevel, asValue)
		if key, ok := e.Key.(*ast.StringExpr); ok && luaName.MatchString(key.Value) {
			return object + "." + key.Value, prefixLevel
		}
		return object + "[" + p.expression(e.Key) + "]", prefixLevel
	case *ast.TableExpr:
		var fields []string
		for _, f := range e.Fields {
			key := ""
			if f.Key != nil {
				key = "[" + p.expression(f.Key) + "] = "
			}
			fields = append(fields, key+p.expression(f.Value))
		}
		return "{" + strings.Join(fields, ", ") + "}", literalLevel
	case *ast.FuncCallExpr:
		if e.Func != nil {
			text = p.operand(e.Func, prefixLevel, asValue)
		} else {
			text = p.operand(e.Receiver, prefixLevel, asValue) + ":" + e.Method
		}
		return oneValue(text+"("+p.list(e.Args...)+")", e.AdjustRet), prefixLevel
	case *ast.FunctionExpr:
		return "function" + p.body(e), literalLevel
	case *ast.LogicalOpExpr:
		// Where a value is chosen, as in "a and b or c", only the left side of an and is a condition.
		left, right := asCondition, asCondition
		if r == asValue {
			if right = asValue; e.Operator == "or" {
				left = asValue
			}
		}
		level = operatorLevels[e.Operator]
		return p.operand(e.Lhs, level, left) + " " + e.Operator + " " + p.operand(e.Rhs, level+1, right), level
	case *ast.RelationalOpExpr:
		left, right := p.operand(e.Lhs, comparisonLevel, asValue), p.operand(e.Rhs, comparisonLevel+1, asValue)
		if p.census != nil {
			return p.switchedComparison(e, left, right), comparisonLevel
		}
		return left + " " + e.Operator + " " + right, comparisonLevel
	case *ast.StringConcatOpExpr:
		return p.operand(e.Lhs, concatLevel+1, asValue) + " .. " + p.operand(e.Rhs, concatLevel, asValue), concatLevel
	case *ast.ArithmeticOpExpr:
		level = operatorLevels[e.Operator]
		left, right := level, level+1
		if level == powerLevel {
			left, right = right, left
		}
		return p.operand(e.Lhs, left, asValue) + " " + e.Operator + " " + p.operand(e.Rhs, right, asValue), level
	case *ast.UnaryMinusOpExpr:
		return "-" + p.operand(e.Expr, unaryLevel+1, asValue), unaryLevel // -- would start a comment
	case *ast.UnaryLenOpExpr:
		return "#" + p.operand(e.Expr, unaryLevel, asValue), unaryLevel
	case *ast.UnaryNotOpExpr:
		inner := asNegated
		if r == asValue {
			inner = asCondition
		}
		return "not " + p.operand(e.Expr, unaryLevel, inner), unaryLevel
	}
	panic(fmt.Sprintf("%s:%d: cannot print a %T", p.file, expression.Line(), expression))
}

func oneValue(text string, parenthesized bool) string {
	if parenthesized {
		return "(" + text + ")"
	}
	return text
}

// luaLiteral returns "" if e is not one.
func luaLiteral(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.TrueExpr:
		return "true"
	case *ast.FalseExpr:
		return "false"
	case *ast.NilExpr:
		return "nil"
	case *ast.NumberExpr:
		return e.Value
	case *ast.StringExpr:
		text := "'"
		for _, b := range []byte(e.Value) {
			if b < ' ' || b > '~' || b == '\'' || b == '\\' {
				text += fmt.Sprintf(`\%03d`, b)
			} else {
				text += string(rune(b))
			}
		}
		return text + "'"
	}
	return ""
}

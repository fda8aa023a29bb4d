package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/constant"
	"go/printer"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// goFile finds a file's mutants. It puts switches around the original code, which so keeps its lines,
// and its variables and imports in use.
type goFile struct {
	*source
	census         *census
	name, function string

	conditions map[ast.Node]bool // true if it is to be negated, false if that would only repeat its parent's mutant
	needed     map[ast.Node]bool // statements without which a function would lack its return
	edits      []edit
	imports    map[string]string // that the switches need: name by path
}

// edit puts text in place of drop bytes.
type edit struct {
	at   token.Pos
	rank int // orders edits at one place, so that they nest
	drop int
	text string
}

func (s *source) mutateGo(c *census, name string, file *ast.File) string {
	g := &goFile{source: s, census: c, name: name, conditions: map[ast.Node]bool{}, needed: map[ast.Node]bool{}, imports: map[string]string{}}
	for _, decl := range file.Decls {
		g.function = "top"
		if f, ok := decl.(*ast.FuncDecl); ok {
			if g.function = f.Name.Name; f.Recv != nil {
				g.function = strings.TrimPrefix(g.print(f.Recv.List[0].Type), "*") + "." + g.function
			}
		}
		ast.PreorderStack(decl, []ast.Node{file}, func(n ast.Node, stack []ast.Node) bool { return g.visit(n, stack[len(stack)-1]) })
	}
	for _, path := range slices.Sorted(maps.Keys(g.imports)) {
		g.edits = append(g.edits, edit{at: file.Name.End(), text: fmt.Sprintf("; import %s %q", g.imports[path], path)})
	}
	slices.SortStableFunc(g.edits, func(a, b edit) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.rank, b.rank)) })
	var out strings.Builder
	text, done := s.text[name], 0
	for _, e := range g.edits {
		at := s.fset.Position(e.at).Offset
		out.WriteString(text[done:at] + e.text)
		done = at + e.drop
	}
	return out.String() + text[done:]
}

func (g *goFile) visit(node, parent ast.Node) (descend bool) {
	switch n := node.(type) {
	case *ast.GenDecl:
		return n.Tok == token.VAR // a named constant is shifted where it is used
	case *ast.ArrayType:
		return false
	case *ast.FuncDecl:
		g.needs(n.Type, n.Body)
	case *ast.FuncLit:
		g.needs(n.Type, n.Body)
	case *ast.IfStmt:
		g.conditions[ast.Unparen(n.Cond)] = true
	case *ast.ForStmt:
		g.conditions[ast.Unparen(n.Cond)] = true
	case *ast.SwitchStmt:
		for _, clause := range n.Body.List {
			for _, e := range clause.(*ast.CaseClause).List {
				g.conditions[ast.Unparen(e)] = n.Tag == nil
			}
		}
	case ast.Stmt:
		g.statement(n, parent)
	case ast.Expr:
		if value := g.info.Types[n].Value; value != nil {
			g.constant(n, value, parent)
			return false
		}
		g.expression(n)
	}
	return true
}

func (g *goFile) needs(signature *ast.FuncType, body *ast.BlockStmt) {
	if signature.Results != nil && body != nil {
		g.needsLast(body)
	}
}

func (g *goFile) needsLast(statements ...ast.Stmt) {
	if len(statements) == 0 {
		return
	}
	switch last := statements[len(statements)-1].(type) {
	case *ast.BlockStmt:
		for _, s := range last.List {
			switch clause := s.(type) {
			case *ast.CaseClause:
				g.needsLast(clause.Body...)
			case *ast.CommClause:
				g.needsLast(clause.Body...)
			}
		}
		g.needsLast(last.List...)
	case *ast.IfStmt:
		g.needsLast(last.Body)
		g.needsLast(last.Else)
	case *ast.SwitchStmt:
		g.needsLast(last.Body)
	case *ast.TypeSwitchStmt:
		g.needsLast(last.Body)
	case *ast.SelectStmt:
		g.needsLast(last.Body)
	case *ast.LabeledStmt:
		g.needsLast(last.Stmt)
	default:
		g.needed[last] = true
	}
}

func (g *goFile) statement(s ast.Stmt, parent ast.Node) {
	deletable := false
	switch s := s.(type) {
	case *ast.ExprStmt, *ast.IncDecStmt, *ast.SendStmt, *ast.DeferStmt, *ast.GoStmt, *ast.ReturnStmt:
		deletable = true
	case *ast.AssignStmt:
		deletable = s.Tok != token.DEFINE
	case *ast.BranchStmt:
		deletable = s.Tok != token.FALLTHROUGH
	}
	switch parent := parent.(type) {
	case *ast.BlockStmt, *ast.CaseClause:
	case *ast.CommClause:
		deletable = deletable && parent.Comm != s
	default:
		return // part of a header, where no if can stand
	}
	if deletable && !g.needed[s] {
		if n := g.add(s, remove, "(nothing)", ""); n > 0 {
			g.wrap(s, fmt.Sprintf("if !mutants.On(%d) { ", n), " }")
		}
	}
}

func (g *goFile) expression(e ast.Expr) {
	binary, _ := e.(*ast.BinaryExpr)
	condition, decided := g.conditions[e]
	if !decided && binary != nil {
		condition = binary.Op.Precedence() <= token.EQL.Precedence() // comparisons, && and ||
	}
	if condition {
		after := "!(" + g.print(e) + ")"
		if not, ok := e.(*ast.UnaryExpr); ok && not.Op == token.NOT {
			after, g.conditions[ast.Unparen(not.X)] = g.print(not.X), false
		}
		if n := g.add(e, negate, after, ""); n > 0 {
			g.wrap(e, fmt.Sprintf("(mutants.On(%d) != (", n), "))")
		}
	}
	if binary == nil {
		return
	}
	if binary.Op == token.LAND || binary.Op == token.LOR {
		g.conditions[ast.Unparen(binary.X)], g.conditions[ast.Unparen(binary.Y)] = true, true
	}
	if operator := binary.Op.String(); movedBound[operator] != "" {
		if n := g.add(e, bound, g.print(binary.X)+" "+movedBound[operator]+" "+g.print(binary.Y), ""); n > 0 {
			g.wrap(e, fmt.Sprintf("mutants.Compare(%d, %q, ", n, operator), ")")
			g.edits = append(g.edits, edit{at: binary.OpPos, drop: len(operator), text: ","})
		}
	}
}

func (g *goFile) constant(e ast.Expr, value constant.Value, parent ast.Node) {
	if pair, ok := parent.(*ast.KeyValueExpr); ok && pair.Key == e {
		return // an index in a literal must stay constant
	}
	within := ""
	switch parent.(type) {
	case ast.Expr, *ast.AssignStmt, *ast.ReturnStmt, *ast.SendStmt, *ast.ValueSpec:
		within = g.print(parent)
	}
	kind := types.Default(g.info.TypeOf(e))
	change := func(operator, literal, after string) {
		if n := g.add(e, operator, after, within); n > 0 {
			g.wrap(e, fmt.Sprintf("mutants.Pick[%s](%d, %s, ", types.TypeString(kind, g.qualify), n, literal), ")")
		}
	}
	switch basic, _ := kind.Underlying().(*types.Basic); {
	case basic == nil:
	case basic.Info()&types.IsBoolean != 0:
		opposite := strconv.FormatBool(!constant.BoolVal(value))
		change(flip, opposite, opposite)
	case basic.Info()&types.IsInteger != 0:
		number, exact := constant.Int64Val(constant.ToInt(value))
		for _, s := range shifts(number) {
			literal := strconv.FormatInt(s.value, 10)
			if _, overflow := types.Eval(g.fset, nil, token.NoPos, basic.Name()+"("+literal+")"); !exact || overflow != nil {
				continue
			}
			after := literal
			if g.print(e) != value.String() {
				after += " (from " + value.String() + ")"
			}
			change(s.operator, literal, after)
		}
	}
}

// qualify imports a type's package under a name that nothing in the file hides.
func (g *goFile) qualify(p *types.Package) string {
	if p == g.pkg {
		return ""
	}
	g.imports[p.Path()] = "mutants_" + p.Name()
	return g.imports[p.Path()]
}

func (g *goFile) add(n ast.Node, operator, after, within string) int {
	return g.census.add(mutant{
		file: g.name, function: g.function, line: g.fset.Position(n.Pos()).Line,
		operator: operator, before: g.print(n), after: after, within: within,
	})
}

// wrap must be called for a node before it is for those inside.
func (g *goFile) wrap(n ast.Node, opening, closing string) {
	g.imports[switchesPackage] = "mutants"
	rank := len(g.edits) + 1
	g.edits = append(g.edits, edit{at: n.Pos(), rank: rank, text: opening}, edit{at: n.End(), rank: -rank, text: closing})
}

// print leaves out comments and the file's layout, which are no part of an id.
func (g *goFile) print(n ast.Node) string {
	var text strings.Builder
	if err := printer.Fprint(&text, token.NewFileSet(), n); err != nil {
		panic(err)
	}
	return text.String()
}

package redisnode

import (
	"regexp"
	"testing"

	"pgregory.net/rapid"
)

// luaGrammar makes programs that cannot fail. a, b and c hold any plain value, m and n hold numbers,
// and t is a table. The first choice of each rule ends the recursion.
var luaGrammar = map[string][]string{
	"block": {"<statement>", "<statement> <statement>", "<statement> <statement> <statement>"},
	"statement": {
		"<variable> = <value>;", "<counter> = <number>;", "<variable>, <variable> = <value>, <value>;",
		"<counter>, t[<counter>] = <number>, <value>;", "<variable>, <variable>, <variable> = <call>;",
		"local <name> = <value>;", "local <name>, <name> = <value>;", "local <name>, <name> = <value>, <value>;", "local <name>;",
		"local <counter> = <number>;", "note(<value>, <value>);", "note(<call>);",
		"if <value> then <block> end", "if <value> then <block> else <block> end",
		"if <value> then <block> elseif <value> then <block> else <block> end", "do <block> end",
		"for <counter> = 1, 2 do <block> end", "for _, <name> in ipairs({1, 'x'}) do <block> if <value> then break end end",
		"do local i = 0 while i < 2 and (<value>) do i = i + 1 <block> end end",
		"do local i = 0 repeat i = i + 1 <block> until i > 1 or <value> end",
		"do local function f(<name>) <block> return <value> end <variable> = f(<value>) end",
		"pcall(function() <block> if <value> then error('x') end end);",
		"for i = 1, 2 do local <name> = <value> later[#later + 1] = function() return <name> end if <value> then break end end",
		"for i = 1, 2 do if <value> then local <name> = <value> later[#later + 1] = function() return <name> end break end end",
		"xpcall(function() <block> if <value> then error('x', 0) end end, note);",
	},
	"name":     {"a", "b", "c"},
	"counter":  {"m", "n"},
	"variable": {"<name>", "<name>", "t.x", "t[1]"},
	"call":     {"pass(<name>)", "pass(<value>, <value>)", "pass(<value>, <call>)", "pass()"},
	"value": {
		"<atom>", "<atom>", "<variable>", "<number>", "<value> and <value>", "<value> or <value>", "<value> and <value> or <value>",
		"not (<value>)", "(<value>)", "(<value>) == (<value>)", "(<value>) ~= <atom>", "<number> < <number>", "<number> >= <number>",
		"(<call>)", "tostring((<value>)) .. <counter>", "({<value>, <value>})[2]", "({x = <value>}).x",
		"((<value>) and t or {}).x", "t[(<value>) and 1 or 2]",
	},
	"atom":   {"<name>", "<name>", "nil", "false", "true", "0", "'x'"},
	"number": {"<counter>", "1", "2", "<number> + <number>", "(<number> - <number>) % 7", "((<value>) and 3 or <counter>)", "#tostring((<value>))"},
}

var luaRule = regexp.MustCompile(`<[a-z]+>`)

func expandLua(t *rapid.T, text string, depth int) string {
	return luaRule.ReplaceAllStringFunc(text, func(rule string) string {
		choices := luaGrammar[rule[1:len(rule)-1]]
		if depth <= 0 && luaRule.MatchString(choices[len(choices)-1]) {
			return expandLua(t, choices[0], 0)
		}
		return expandLua(t, rapid.SampledFrom(choices).Draw(t, rule), depth-1)
	})
}

// The interpreter is not the one in Redis, so its compiler is on trial too.
func TestGeneratedLuaMatchesRedis(t *testing.T) {
	seedRapid(t)
	w := newTwin(t, newBench(t, nil), startRedis(t))
	rapid.Check(t, func(t *rapid.T) {
		source := `local notes, later = {}, {}
local function pass(...) return ... end
local function note(...) for i = 1, select('#', ...) do notes[#notes + 1] = tostring((select(i, ...))) end end
local a, b, c, m, n, t = 'a', false, nil, 1, 2, {}
` + expandLua(t, "<block>\n<block>\n<block>", 6) + `
note(a, b, c, m, n, t.x, t[1], t[2], t[3])
for _, f in ipairs(later) do note(f()) end
return table.concat(notes, ' ')`
		if sim, real := w.sim.do("eval", source, "0"), w.real.do("eval", source, "0"); sim.String() != real.String() || real.kind != '$' {
			t.Fatalf("%s\n node: %s\nRedis: %s", source, sim, real)
		}
	})
}

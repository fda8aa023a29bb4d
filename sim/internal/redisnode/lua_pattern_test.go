package redisnode

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// searchAll gives every search the text, the pattern, a number and a template. Of an error it shows only that there was one.
const searchAll = `
local text, pattern, n, template = unpack(ARGV)
local notes = {}
local function note(ok, ...)
  notes[#notes + 1] = ok and select('#', ...) or 'error'
  for i = 1, ok and select('#', ...) or 0 do
    local v = select(i, ...)
    notes[#notes + 1] = type(v) .. ' ' .. tostring(v)
  end
end
note(pcall(string.find, text, pattern))
note(pcall(string.find, text, pattern, n))
note(pcall(string.find, text, pattern, tonumber(n), true))
note(pcall(string.match, text, pattern))
note(pcall(string.match, text, pattern, n))
note(pcall(string.gsub, text, pattern, template))
note(pcall(string.gsub, text, pattern, 1 / 3, n))
note(pcall(string.gsub, text, pattern, {a = 'A', b = false, ['1'] = 0.5, [1] = 'first', [' '] = {}}))
note(pcall(string.gsub, text, pattern, function(first, second) return first ~= 'a' and (second or (string.gsub(first, '.', '%0%0'))) end))
local each = string.gmatch(text, pattern)
for _ = 0, #text + 1 do note(pcall(each)) end
return notes`

func joined(most int, pieces ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, most), func(s []string) string { return strings.Join(s, "") })
}

func TestPatternsMatchRedis(t *testing.T) {
	seedRapid(t)
	w := newTwin(t, newBench(t, nil), startRedis(t))
	texts := joined(8, "a", "a", "b", "ab", "1", "G", " ", "(", ")", "-", "]", "^", "%", "\x00")
	patterns := joined(5, strings.Fields("a b 1 . %a %d %W %s %z %% %( [ab] [^a] [a-c] []] [^]] [%d-] [a%]] [+-%] .* .- a+ a- b? %w+ * + - ? "+
		"(a) (.) (.-) (%a*) ((.)b?) () ( ) %1 %2 %0 %b() %baa %b %f[%w] %f[%z] %f ^ $ [ ] % \x00")...)
	templates := joined(3, "x", "%0", "%1", "%2", "%%", "%x", "%")
	numbers := rapid.SampledFrom(strings.Fields("1 2 3 0 -1 -3 -20 20 2.5"))
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			args := []string{"eval", searchAll, "0", texts.Draw(t, "text"), patterns.Draw(t, "pattern"), numbers.Draw(t, "n"), templates.Draw(t, "template")}
			if sim, real := w.sim.do(args...), w.real.do(args...); sim.String() != real.String() || real.kind != '*' {
				t.Fatalf("%q\n node: %q\nRedis: %q", args[3:], sim, real)
			}
		}
	})
}

func TestPatternClassesMatchRedis(t *testing.T) {
	w := newTwin(t, newBench(t, nil), startRedis(t))
	every := make([]byte, 256)
	for i := range every {
		every[i] = byte(i)
	}
	for _, class := range "acdlpsuwxzACDLPSUWXZgG." {
		args := []string{"eval", "return {string.gsub(ARGV[1], ARGV[2], '')}", "0", string(every), "%" + string(class)}
		if sim, real := w.sim.do(args...), w.real.do(args...); sim.String() != real.String() || real.kind != '*' {
			t.Errorf("%%%c\n node: %q\nRedis: %q", class, sim, real)
		}
	}
}

package main

import (
	"fmt"
	"path/filepath"

	"github.com/locksim/locksim/internal/overlay"
)

const (
	switchesPackage = "github.com/locksim/locksim/internal/mutants/switches"
	switchVariable  = "LOCKSIM_MUTANT"
)

const chooser = `package switches

import ("os"; "strconv")

func init() { chosen, _ = strconv.Atoi(os.Getenv("` + switchVariable + `")) }
`

const luaSwitch = `package redisnode

import (lua "github.com/yuin/gopher-lua"; "` + switchesPackage + `")

func mutantSwitch(l *lua.LState) int {
	l.Push(lua.LBool(switches.On(l.CheckInt(1))))
	return 1
}
`

// wire adds to an overlay what makes the switches work: the environment chooses one,
// and the simulated Redis answers redis.mutant(n). root is the repository's.
func wire(files overlay.Files, root string) error {
	files[filepath.Join(root, "internal/mutants/switches/chooser.go")] = chooser
	node := filepath.Join(root, "sim/internal/redisnode")
	files[filepath.Join(node, "lua_mutant.go")] = luaSwitch
	return files.Replace(filepath.Join(node, "lua_sandbox.go"), `"replicate_commands":`, `"mutant": mutantSwitch, "replicate_commands":`)
}

// switchOn returns the environment that turns mutant n on, or none for 0.
func switchOn(n int) string { return fmt.Sprintf("%s=%d", switchVariable, n) }

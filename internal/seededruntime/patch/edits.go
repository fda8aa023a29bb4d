package patch

// edit replaces the first old that follows after, in the first of the files that exists. In new, @ stands for old.
// No edit adds a line, so that stack traces and debuggers agree with the installed source.
type edit struct{ files, after, old, new string }

const (
	proc  = "runtime/proc.go"
	timer = "runtime/time.go"
	chans = "runtime/chan.go"
	// Go 1.27, then 1.26.
	hashKeys = "internal/runtime/maps/runtime_alg.go runtime/alg.go"
	mapWalks = "internal/runtime/maps/table.go"

	body  = "{\n" // the start of a function's body
	point = "SimPoint(sys.GetCallerPC());"

	noRecord = "if err := simNoRecord(name); err != nil { return nil, err }"
	noSocket = "if err = simNoSocket(); err != nil { return }"
)

func first(code string) string { return "{ " + code + "\n" }

var edits = []edit{
	// Turns.
	{"runtime/runtime2.go", "type g struct", "bubble  *synctestBubble", "sim simG; @"},
	{"runtime/synctest.go", "type synctestBubble struct", "id      uint64", "sim *simRun; @"},
	{"runtime/synctest.go", "func synctestRun(", "gp.bubble = bubble", "@; bubble.sim, gp.sim.next = gp.sim.next, nil"},
	{"runtime/synctest.go", "func synctestRun(", "pp := getg().m.p.ptr()", "if simReady(bubble.main) { return }; @"},
	{proc, "func ready(", "runqput(mp.p.ptr(), gp, next)", "if simReady(gp) { releasem(mp); return }; @"},
	{proc, "func newproc(", "pp := getg().m.p.ptr()", "if simReady(newg) { return }; @"},
	{proc, "func newproc1(", "newg.trackingSeq = ", "simBorn(newg, callergp); newg.sim.noTurn = newg.sim.noTurn && !parked; @"},
	{proc, "func park_m(", "bubble := gp.bubble", "@; simBlocked := simBlocks(gp)"},
	{proc, "func park_m(", "if !ok {", "@ gp.sim.noTurn = false;"},
	{proc, "func park_m(", "\n\tschedule()", "\nif simBlocked { bubble.simPass() }; schedule()"},
	// gdestroy does not return to a goroutine that was locked to its thread.
	{proc, "func goexit0(", "gdestroy(gp)", "b := gp.bubble; if gp.lockedm != 0 { b.simPass(); b = nil }; @; b.simPass()"},
	{proc, "func checkdead(", "s := readgstatus(gp)", "@; if gp.sim.noTurn { s = _Gwaiting }"},
	{proc, "func Gosched(", body, first("if simGosched(sys.GetCallerPC()) { return }")},
	{proc, "func exitsyscall(", "Gosched()", "mcall(gosched_m)"},

	// Waiting for a channel or a WaitGroup that was made outside the run lets time go on too.
	{chans, "reason := waitReasonChanSend", "c.bubble != nil", "@ || SimOn()"},
	{chans, "reason := waitReasonChanReceive", "c.bubble != nil", "@ || SimOn()"},
	{"runtime/select.go", "func selectgo(", "gp.bubble != nil && allSynctest", "@ || SimOn()"},
	{"runtime/sema.go", "func sync_runtime_SemacquireWaitGroup(", "if synctestDurable", "@ || SimOn()"},

	// Where a goroutine can lose its turn. The mutexes are in sync_sim.go.
	{chans, "func chansend1(", body, first(point)},
	{chans, "func chanrecv1(", body, first(point)},
	{chans, "func chanrecv2(", body, first(point)},
	{chans, "func selectnbsend(", body, first(point)},
	{chans, "func selectnbrecv(", body, first(point)},
	{chans, "func closechan(", body, first(point)},
	{"runtime/select.go", "func selectgo(", body, first(point)},
	{"sync/cond.go", "import", "(", `("internal/runtime/sys"; "runtime"`},
	{"sync/cond.go", "func (c *Cond) Wait(", body, first("runtime." + point)},
	{"sync/cond.go", "func (c *Cond) Signal(", body, first("runtime." + point)},
	{"sync/cond.go", "func (c *Cond) Broadcast(", body, first("runtime." + point)},
	{"sync/map.go", "\nimport", "(", `("internal/runtime/sys"; "runtime"; "unsafe"`},
	{"sync/once.go", "import", "(", `("runtime"`},
	{"sync/once.go", "func (o *Once) doSlow(", body, first("runtime.SimOnce(1); defer runtime.SimOnce(-1)")},

	// Timers and clocks.
	{timer, "type timer struct", "isFake bool", "sim simTimer; @"},
	{timer, "func time_runtimeNow(", body, first("if SimInProcess() { return simNow() }")},
	{"time/time.go", "\nimport", "(", `("runtime"`},
	{"time/time.go", "func Now(", "mono -= startNano", "if !runtimeIsBubbled() { @ }"},
	{timer, "func timeSleep(", "gp.sleepWhen = when", "when, _ = t.simSet(when, 0); @"},
	{timer, "func newTimer(", "t.modify(", "when, period = t.simSet(when, period); @"},
	{timer, "func resetTimer(", "return t.reset(", "when, period = t.simSet(when, period); @"},
	{timer, "func (ts *timers) run(", "t.unlockAndRun(", "if t.simPostpone(now) { t.unlock(); goto Redo }; @"},
	{timer, "func (t *timer) unlockAndRun(", "gp.bubble = bubble", "@; t.simFires(gp)"},
	{timer, "func (t *timer) unlockAndRun(", "gp.bubble = nil", "@; gp.sim.process = nil"},

	// Ties.
	{"runtime/select.go", "func selectgo(", "cheaprandn(", "simChoice("},
	{timer, "func (t *timer) maybeAdd(", "t.rand = cheaprand()", "t.rand = simChoice(1<<32 - 1)"},

	// Map order. Hashes are the same in every process, because maps made at start-up are walked in runs too.
	{hashKeys, "", "uintptr(bootstrapRand())", "uintptr(0x9e3779b97f4a7c15 * uint64(i+1))"},
	{hashKeys, "", "key[i] = bootstrapRand()", "key[i] = 0x9e3779b97f4a7c15 * uint64(i+1)"},
	{"runtime/rand.go", "func maps_rand(", body, first("if run := simRunOf(getg()); run != nil { return run.mapSeed }")},
	{mapWalks, "func (it *Iter) Init(", "it.clearSeq = m.clearSeq", "@; it.simRank()"},
	{mapWalks, "func (it *Iter) Next(", "if it.dirIdx < 0 {", "if it.dirIdx == simByRank { it.simNext(); return }; @"},
	{"internal/sync/hashtriemap.go", "", "ht.seed = uintptr(runtime_rand())", "ht.seed = 0"},

	// Random numbers.
	{"math/rand/rand.go", "", "runtime_rand runtime.rand", "runtime_rand runtime.simUserRand"},
	{"math/rand/v2/rand.go", "", "runtime_rand runtime.rand", "runtime_rand runtime.simUserRand"},
	{"hash/maphash/maphash_runtime.go hash/maphash/maphash.go", "", "runtime_rand runtime.rand", "runtime_rand runtime.simUserRand"},
	{"math/rand/rand.go", "\nimport", "(", `("runtime"`},
	{"math/rand/rand.go", "func (fs *runtimeSource) read(", body, first("if runtime.SimRead(p) { return len(p), nil }")},
	{"crypto/internal/sysrand/rand.go", "\nimport", "(", `("runtime"`},
	{"crypto/internal/sysrand/rand.go", "func Read(", body, first("if runtime.SimRead(b) { return }")},

	// Pools and worker counts that follow the machine would give a seed another run on each.
	{"runtime/debug.go", "\nfunc GOMAXPROCS(", body, first("if n <= 0 && SimInProcess() { return 2 }")},
	{"runtime/debug.go", "\nfunc NumCPU(", body, first("if SimInProcess() { return 2 }")},

	// What is in a pool depends on the collector and on earlier runs.
	{"sync/pool.go", "func (p *Pool) Put(", body, first("if runtime.SimInProcess() { return }")},
	{"sync/pool.go", "func (p *Pool) Get(", body, first("if runtime.SimInProcess() { if p.New == nil { return nil }; return p.New() }")},

	// The network. A rewrite below keeps a run from the real sockets that were open before it.
	{"net/dial.go", "func (d *Dialer) DialContext(", "defer cancel()", "@; if n := simNetwork(); n != nil { return n.Dial(ctx, network, address) }"},
	{"net/dial.go", "func (lc *ListenConfig) Listen(", body, first("if n := simNetwork(); n != nil { return n.Listen(network, address) }")},
	{"net/lookup.go", "func (r *Resolver) LookupHost(", "return r.lookupHost(", "if n := simNetwork(); n != nil { return simLookupHost(n, host) }; @"},
	{"net/lookup.go", "func (r *Resolver) lookupIPAddr(", "trace, _ :=", "if n := simNetwork(); n != nil { return simLookupIP(n, host) }; @"},
	{"net/lookup.go", "func (r *Resolver) LookupCNAME(", body, first(`if err := simNoRecord(host); err != nil { return "", err }`)},
	{"net/lookup.go", "func (r *Resolver) LookupSRV(", body, first(`if err := simNoRecord(name); err != nil { return "", nil, err }`)},
	{"net/lookup.go", "func (r *Resolver) LookupMX(", body, first(noRecord)},
	{"net/lookup.go", "func (r *Resolver) LookupNS(", body, first(noRecord)},
	{"net/lookup.go", "func (r *Resolver) LookupTXT(", body, first(noRecord)},
	{"net/lookup.go", "func (r *Resolver) LookupAddr(", body, first("if err := simNoRecord(addr); err != nil { return nil, err }")},
	{"net/sock_posix.go", "func socket(", body, first(noSocket)},
	{"net/http/roundtrip.go", "func (t *Transport) RoundTrip(", "return t.roundTrip(", "if other := simInPlaceOf(t); other != nil { return other.RoundTrip(req) }; @"},
	{"net/http/transport.go", "func ProxyFromEnvironment(", body, first("if simOn() { return nil, nil }")},

	// Clean-ups run outside the bubble, at no fixed time. What a run makes gets none.
	{"runtime/mcleanup.go", "\nfunc AddCleanup[", body, first("if SimOn() { return Cleanup{} }")},
	{"runtime/mfinal.go", "\nfunc SetFinalizer(", body, first("if SimOn() { return }")},
}

// rewrite replaces every match of a pattern in some files, of which there must be at least so many in all.
type rewrite struct {
	glob, pattern, new string
	atLeast            int
}

var rewrites = []rewrite{
	{"sync/mutex.go", `(?m)^(func \(m \*Mutex\) )(Lock|TryLock|Unlock)\(`, "${1}stock$2(", 3},
	{"sync/rwmutex.go", `(?m)^(func \(rw \*RWMutex\) )(R?Lock|TryR?Lock|R?Unlock)\(`, "${1}stock$2(", 6},
	{"sync/rwmutex.go", `rw\.w\.(Lock|TryLock|Unlock)\(`, "rw.w.stock$1(", 4},
	{"sync/map.go", `(?m)^func \(m \*Map\) [A-Z].* \{$`, "$0 runtime.SimPointOn(unsafe.Pointer(m), sys.GetCallerPC())", 10},
	{"time/time.go", `t\.wall&u\.wall&hasMonotonic != 0`, "$0 && runtime.SimSameClock(t.ext, u.ext)", 5},
	{"net/*ix.go", `(?m)^func \(fd \*netFD\) (?i:read|write|accept)\w*\(.*err error\) \{$`, "$0 " + noSocket, 16},
	{"internal/runtime/maps/*.go", `, (it\.)?m\.seed\b`, ", 0", 20},
}

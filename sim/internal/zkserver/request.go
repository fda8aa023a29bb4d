package zkserver

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Op is a kind of request.
type Op int32

// The requests that are served.
const (
	Create        Op = 1
	Delete        Op = 2
	Exists        Op = 3
	GetData       Op = 4
	SetData       Op = 5
	GetChildren   Op = 8
	Ping          Op = 11
	GetChildren2  Op = 12
	SetWatches    Op = 101
	CreateSession Op = -10 // never on the wire: a Hello asks for it
	CloseSession  Op = -11
)

var opNames = map[Op]string{
	Create: "create", Delete: "delete", Exists: "exists", GetData: "getData", SetData: "setData",
	GetChildren: "getChildren", Ping: "ping", GetChildren2: "getChildren2", SetWatches: "setWatches",
	CreateSession: "createSession", CloseSession: "closeSession",

	6: "getACL", 7: "setACL", 9: "sync", 13: "check", 14: "multi", 15: "create2", 16: "reconfig",
	17: "checkWatches", 18: "removeWatches", 19: "createContainer", 20: "deleteContainer", 21: "createTTL",
	22: "multiRead", 100: "auth", 102: "sasl", 103: "getEphemerals", 104: "getAllChildrenNumber",
	105: "setWatches2", 106: "addWatch", 107: "whoAmI",
}

func (o Op) String() string {
	if name, known := opNames[o]; known {
		return name
	}
	return fmt.Sprintf("opcode %d", int32(o))
}

// Writes reports whether o needs a place in the log.
func (o Op) Writes() bool {
	return o == Create || o == Delete || o == SetData || o == CreateSession || o == CloseSession
}

// Hello is the first packet on a connection.
type Hello struct {
	Seen    int64 // the last zxid that the client saw
	Timeout time.Duration
	Session int64 // 0 asks for a new one

	password []byte
}

// ParseHello reads the first packet of a connection.
func ParseHello(packet []byte) (Hello, error) {
	d := decoder{rest: packet}
	d.int32() // the protocol version
	h := Hello{Seen: d.int64(), Timeout: time.Duration(d.int32()) * time.Millisecond, Session: d.int64(), password: d.bytes()}
	return h, d.err
}

// Request is any later packet.
type Request struct {
	Op    Op
	Path  string
	Watch bool

	xid                   int32
	data                  []byte
	version               int32
	ephemeral, sequential bool

	since                                   int64
	dataWatches, existWatches, childWatches []string
}

// ParseRequest reads a request. One that is not simulated is an error that names it.
func ParseRequest(packet []byte) (Request, error) {
	d := decoder{rest: packet}
	r := Request{xid: d.int32(), Op: Op(d.int32())}
	if d.err != nil {
		return r, d.err
	}
	switch r.Op {
	case Ping, CloseSession:
	case Create:
		if err := r.readCreate(&d); err != nil {
			return r, err
		}
	case Delete:
		r.Path, r.version = d.string(), d.int32()
	case SetData:
		r.Path, r.data, r.version = d.string(), d.bytes(), d.int32()
	case Exists, GetData, GetChildren, GetChildren2:
		r.Path, r.Watch = d.string(), d.bool()
	case SetWatches:
		r.since, r.dataWatches, r.existWatches, r.childWatches = d.int64(), d.strings(), d.strings(), d.strings()
	default:
		return r, fmt.Errorf("the simulated ZooKeeper does not serve %s requests", r.Op)
	}
	return r, d.err
}

func (r *Request) readCreate(d *decoder) error {
	const everyPermission, ephemeral, sequential = 0x1f, 1, 2
	r.Path, r.data = d.string(), d.bytes()
	open := false
	for n := d.int32(); n > 0 && d.err == nil; n-- {
		permissions, scheme, id := d.int32(), d.string(), d.string()
		open = open || permissions == everyPermission && scheme == "world" && id == "anyone"
	}
	flags := d.int32()
	r.ephemeral, r.sequential = flags&ephemeral != 0, flags&sequential != 0
	switch {
	case d.err != nil:
		return d.err
	case !strings.HasPrefix(r.Path, "/"):
		return fmt.Errorf("the ZooKeeper path %q does not start with /", r.Path)
	case !open:
		return errors.New("the simulated ZooKeeper does not serve create requests with an ACL that restricts access")
	case flags&^(ephemeral|sequential) != 0:
		return errors.New("the simulated ZooKeeper does not serve create requests for container or TTL nodes")
	}
	return nil
}

package zkserver

import (
	"fmt"
	"strings"
)

var codeWords = map[code]string{
	ok: "ok", badArguments: "bad arguments", noNode: "no such node", badVersion: "bad version",
	noChildrenForEphemerals: "an ephemeral node cannot have children", nodeExists: "the node exists",
	notEmpty: "the node has children", sessionExpired: "the session has expired", sessionMoved: "the session has moved",
}

var eventWords = map[eventType]string{
	nodeCreated: "was created", nodeDeleted: "was deleted", dataChanged: "has new data", childrenChanged: "has other children",
}

func (r Request) String() string {
	text := strings.TrimSpace(r.Op.String() + " " + r.Path)
	if r.Watch {
		text += " and watch"
	}
	return text
}

// DescribeReply puts in words a packet that a Server sent. The first on a connection has a format of its own.
func DescribeReply(packet []byte, first bool) string {
	d := decoder{rest: packet[4:]}
	xid := d.int32()
	if first {
		d.int32()
		if session := d.int64(); session != 0 {
			return fmt.Sprint("session ", session)
		}
		return codeWords[sessionExpired]
	}
	d.int64()
	outcome := code(d.int32())
	if xid != notificationXid {
		return codeWords[outcome]
	}
	event, _, path := eventType(d.int32()), d.int32(), d.string()
	return path + " " + eventWords[event]
}

package zkserver

import (
	"fmt"
	"slices"
	"strings"
)

type node struct {
	data     []byte
	children []string // oldest first
	owner    int64    // the session of an ephemeral node
	created  int32    // children ever created: the next sequence number
	version  int32

	czxid, mzxid, pzxid int64
	ctime, mtime        int64
}

func (e encoder) stat(n *node) encoder {
	children := int32(len(n.children))
	creationsAndDeletions := 2*n.created - children
	return e.int64(n.czxid).int64(n.mzxid).int64(n.ctime).int64(n.mtime).
		int32(n.version).int32(creationsAndDeletions).int32(0).
		int64(n.owner).int32(int32(len(n.data))).int32(children).int64(n.pzxid)
}

func (n *node) matches(version int32) bool { return version == -1 || version == n.version }

func splitPath(path string) (parent, name string) {
	slash := strings.LastIndexByte(path, '/')
	return path[:max(slash, 1)], path[slash+1:]
}

func (s *Server) create(t Txn) (code, encoder) {
	r := t.Request
	path := r.Path
	parentPath, _ := splitPath(path)
	parent := s.nodes[parentPath]
	if parent == nil {
		return noNode, nil
	}
	if r.sequential {
		path = fmt.Sprintf("%s%010d", path, parent.created)
	}
	if s.nodes[path] != nil {
		return nodeExists, nil
	}
	if parent.owner != 0 {
		return noChildrenForEphemerals, nil
	}
	n := &node{data: r.data, czxid: t.Zxid, mzxid: t.Zxid, pzxid: t.Zxid, ctime: t.Time.UnixMilli(), mtime: t.Time.UnixMilli()}
	if r.ephemeral {
		n.owner = t.Session
		owner := s.sessions[t.Session]
		owner.ephemerals = append(owner.ephemerals, path)
	}
	s.nodes[path] = n
	_, name := splitPath(path)
	parent.children = append(parent.children, name)
	parent.created++
	parent.pzxid = t.Zxid
	s.changes = append(s.changes, Change{Path: path, Owner: n.owner, Sequential: r.sequential})
	s.fire(nodeCreated, path)
	s.fire(childrenChanged, parentPath)
	return ok, encoder{}.string(path)
}

func (s *Server) delete(r Request) code {
	switch n := s.nodes[r.Path]; {
	case r.Path == "/":
		return badArguments
	case n == nil:
		return noNode
	case !n.matches(r.version):
		return badVersion
	case len(n.children) > 0:
		return notEmpty
	}
	s.remove(r.Path)
	return ok
}

func (s *Server) remove(path string) {
	n := s.nodes[path]
	delete(s.nodes, path)
	if owner := s.sessions[n.owner]; owner != nil {
		owner.ephemerals = without(owner.ephemerals, path)
	}
	parentPath, name := splitPath(path)
	parent := s.nodes[parentPath]
	parent.children = without(parent.children, name)
	parent.pzxid = s.zxid
	s.changes = append(s.changes, Change{Path: path, Owner: n.owner, Deleted: true})
	s.fire(nodeDeleted, path)
	s.fire(childrenChanged, parentPath)
}

func (s *Server) setData(t Txn) (code, encoder) {
	r := t.Request
	n := s.nodes[r.Path]
	if n == nil {
		return noNode, nil
	}
	if !n.matches(r.version) {
		return badVersion, nil
	}
	n.data, n.mzxid, n.mtime = r.data, t.Zxid, t.Time.UnixMilli()
	n.version++
	s.fire(dataChanged, r.Path)
	return ok, encoder{}.stat(n)
}

func without(list []string, item string) []string {
	return slices.DeleteFunc(list, func(s string) bool { return s == item })
}

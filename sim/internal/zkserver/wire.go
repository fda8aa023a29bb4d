package zkserver

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// maxPacket is ZooKeeper's default jute.maxbuffer.
const maxPacket = 1<<20 - 1

var errTruncated = errors.New("the ZooKeeper request is cut short")

// Split takes the first whole packet off a stream, without its length prefix.
// The packet is nil if more bytes are needed.
func Split(stream []byte) (packet, rest []byte, err error) {
	if len(stream) < 4 {
		return nil, stream, nil
	}
	size := binary.BigEndian.Uint32(stream)
	if size > maxPacket {
		return nil, stream, fmt.Errorf("a ZooKeeper packet of %d bytes is over the limit of %d; the stream starts with %q", size, maxPacket, stream[:4])
	}
	end := 4 + int(size)
	if len(stream) < end {
		return nil, stream, nil
	}
	return stream[4:end], stream[end:], nil
}

// decoder reads ZooKeeper's "jute" encoding. After an error it yields zero values.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) take(n int) []byte {
	if d.err != nil || n > len(d.rest) {
		d.err = errTruncated
		return make([]byte, 8)
	}
	taken := d.rest[:n:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) bool() bool     { return d.take(1)[0] != 0 }
func (d *decoder) int32() int32   { return int32(binary.BigEndian.Uint32(d.take(4))) }
func (d *decoder) int64() int64   { return int64(binary.BigEndian.Uint64(d.take(8))) }
func (d *decoder) string() string { return string(d.bytes()) }

// bytes keeps nil and empty apart, as the protocol does.
func (d *decoder) bytes() []byte {
	n := d.int32()
	if n < 0 {
		return nil
	}
	return append([]byte{}, d.take(int(n))...)
}

func (d *decoder) strings() []string {
	var list []string
	for n := d.int32(); n > 0 && d.err == nil; n-- {
		list = append(list, d.string())
	}
	return list
}

type encoder []byte

func (e encoder) int32(v int32) encoder   { return binary.BigEndian.AppendUint32(e, uint32(v)) }
func (e encoder) int64(v int64) encoder   { return binary.BigEndian.AppendUint64(e, uint64(v)) }
func (e encoder) string(s string) encoder { return append(e.int32(int32(len(s))), s...) }

func (e encoder) bytes(b []byte) encoder {
	if b == nil {
		return e.int32(-1)
	}
	return append(e.int32(int32(len(b))), b...)
}

func (e encoder) strings(list []string) encoder {
	e = e.int32(int32(len(list)))
	for _, s := range list {
		e = e.string(s)
	}
	return e
}

// framed puts the length in front.
func (e encoder) framed() []byte { return make(encoder, 0, 4+len(e)).bytes(e) }

// code is the outcome in a reply's header.
type code int32

const (
	ok                      code = 0
	badArguments            code = -8
	noNode                  code = -101
	badVersion              code = -103
	noChildrenForEphemerals code = -108
	nodeExists              code = -110
	notEmpty                code = -111
	sessionExpired          code = -112
	sessionMoved            code = -118
)

func reply(xid int32, zxid int64, outcome code, body encoder) []byte {
	return append(encoder{}.int32(xid).int64(zxid).int32(int32(outcome)), body...).framed()
}

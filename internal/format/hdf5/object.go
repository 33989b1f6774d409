package hdf5

import (
	"bytes"
	"strconv"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

// The kinds of message that are read.
const (
	dataspaceMessage    = 0x01
	linkInfoMessage     = 0x02
	datatypeMessage     = 0x03
	fillMessage         = 0x05
	linkMessage         = 0x06
	externalMessage     = 0x07
	layoutMessage       = 0x08
	filterMessage       = 0x0b
	attributeMessage    = 0x0c
	continuationMessage = 0x10
	symbolTableMessage  = 0x11
)

// An object is the messages of a group or data set, by kind.
type object map[int][]*cursor

func (f *file) object(address int) object {
	const hasOrder, hasLimits, hasTimes = 1 << 2, 1 << 4, 1 << 5 // in a header's flags
	const shared = 1 << 1                                        // in a message's

	c := f.at(address)
	modern := bytes.HasPrefix(c.rest, []byte("OHDR"))
	var size int
	kindSize, padding := 2, 3 // before a message's size, and after its flags
	if modern {
		c.expect("OHDR").version("object header", 2, 2)
		flags := c.number(1)
		c.skipIf(flags&hasTimes, 16)
		c.skipIf(flags&hasLimits, 4)
		size = c.number(1 << (flags & 3))
		kindSize = 1
		padding = 2 * min(flags&hasOrder, 1)
	} else {
		c.version("object header", 1, 1)
		c.take(7) // the counts of messages and references
		size = c.part(8).number(4)
	}

	o := object{}
	for blocks := []*cursor{c.part(size)}; len(blocks) > 0; blocks = blocks[1:] {
		for b := blocks[0]; f.err == nil && len(b.rest) >= kindSize+3+padding; {
			kind, size, flags := b.number(kindSize), b.number(2), b.number(1)
			b.take(padding)
			switch message := b.part(size); {
			case kind == continuationMessage:
				next := f.at(message.address()).part(message.length())
				if modern {
					next.expect("OCHK").rest = next.rest[:max(len(next.rest)-checksumSize, 0)]
				}
				blocks = append(blocks, next)
			case kind == attributeMessage:
			case flags&shared != 0:
				f.fail("named types and other shared messages are not supported")
			default:
				o[kind] = append(o[kind], message)
			}
		}
	}
	return o
}

type member struct {
	name    string
	address int // undefined for a symbolic link
}

// onlyMember reads either kind of group.
func (f *file) onlyMember(group object) member {
	const wanted = "and only files of one data set are supported"
	var members []member
	for _, c := range group[symbolTableMessage] {
		members = append(members, c.symbolTable()...)
	}
	for _, c := range group[linkMessage] {
		members = append(members, c.link())
	}
	for _, c := range group[linkInfoMessage] {
		c.version("group", 0, 0)
		c.skipIf(c.number(1)&1, 8) // a count of links made
		if heap := c.address(); heap != undefined {
			f.fail("it holds a large group, " + wanted)
		}
	}
	switch {
	case len(members) == 0:
		f.fail("it holds no data set")
	case len(members) > 1:
		var names []string
		for _, m := range members {
			names = append(names, strconv.Quote(m.name))
		}
		f.fail("it holds %s, %s", fault.List(names), wanted)
	case members[0].address == undefined:
		f.fail("its %q is a link, and links are not followed", members[0].name)
	default:
		return members[0]
	}
	return member{}
}

func (c *cursor) link() member {
	const hasOrder, hasType, hasCharset, hard = 1 << 2, 1 << 3, 1 << 4, 0
	c.version("link", 1, 1)
	flags, kind := c.number(1), hard
	if flags&hasType != 0 {
		kind = c.number(1)
	}
	c.skipIf(flags&hasOrder, 8)
	c.skipIf(flags&hasCharset, 1)
	m := member{string(c.take(c.number(1 << (flags & 3)))), undefined}
	if kind == hard {
		m.address = c.address()
	}
	return m
}

func (c *cursor) symbolTable() (members []member) {
	tree := c.address()
	heap := c.at(c.address()).expect("HEAP\x00")
	heap.take(3 + 2*c.lengthSize) // its size and free list
	names := c.at(heap.address()).rest
	c.walkBTree(tree, c.lengthSize, func(_ *cursor, child int) {
		node := c.at(child).expect("SNOD\x01\x00")
		for left := node.number(2); left > 0 && c.err == nil; left-- {
			name := &cursor{c.file, names[min(node.length(), len(names)):]}
			members = append(members, member{string(name.take(bytes.IndexByte(name.rest, 0))), node.address()})
			node.take(24) // a cache of the member's header
		}
	})
	return members
}

// walkBTree visits the children of the leaves of a version 1 B-tree, each with the key before it.
func (f *file) walkBTree(root, keySize int, visit func(key *cursor, child int)) {
	for nodes := []int{root}; len(nodes) > 0 && f.err == nil; nodes = nodes[1:] {
		c := f.at(nodes[0]).expect("TREE")
		c.take(1) // what it indexes
		level, children := c.number(1), c.number(2)
		c.take(2 * f.addressSize) // its siblings
		for ; children > 0 && f.err == nil; children-- {
			key, child := c.part(keySize), c.address()
			if level > 0 {
				nodes = append(nodes, child)
			} else {
				visit(key, child)
			}
		}
	}
}

package opentsdb

import (
	"bytes"
	"errors"
	"fmt"
	"unicode"
)

var (
	errLineTooLong = fmt.Errorf("the line is over the limit of %d bytes", MaxLineBytes)
	errLineCut     = errors.New("the connection ended in the middle of a line, which may be incomplete: end each with a line feed")
)

// An unknownCommand is the first word of a line.
type unknownCommand string

func (word unknownCommand) Error() string {
	return fmt.Sprintf("unknown command: %.100s.  Try `help'.", string(word))
}

func replyTo(err error) string {
	if _, isUnknown := errors.AsType[unknownCommand](err); isUnknown {
		return err.Error()
	}
	if errors.Is(err, ErrValue) {
		return "put: " + err.Error()
	}
	return "put: illegal argument: " + err.Error()
}

// handle acts on the whole lines of a text and keeps the rest. It reports whether the connection goes on.
func (c *connection) handle(text []byte, isLast bool) bool {
	b := c.newBatch(text, false)
	defer c.recycle(b)
	from, goOn := 0, true
	for goOn {
		length := bytes.IndexByte(text[from:], '\n') + 1
		if length == 0 {
			break
		}
		if !c.skipping {
			goOn = c.handleLine(b, span{int32(from), int32(from + length)})
		}
		from, c.skipping = from+length, false
	}
	rest := span{int32(from), int32(len(text))}
	switch {
	case !goOn || c.skipping:
		from = len(text)
	case len(text)-from >= MaxLineBytes:
		b.fail(rest, errLineTooLong)
		goOn, c.skipping, from = !c.isForeign(text[from:]), true, len(text)
	case isLast && len(skipBlanks(text[from:])) > 0:
		b.fail(rest, errLineCut)
	}
	stored := c.commit(b)
	c.held = copy(c.own, text[from:])
	return goOn && stored
}

func (c *connection) handleLine(b *batch, source span) (goOn bool) {
	text := b.textOf(source)
	if len(text) > MaxLineBytes {
		b.fail(source, errLineTooLong)
		return !c.isForeign(text)
	}
	word, rest := cutWord(skipBlanks(bytes.TrimPrefix(text, byteOrderMark)))
	if string(word) != "put" {
		return c.handleCommand(b, source, string(word))
	}
	var line Line
	source.from = source.to - int32(len(rest))
	if err := line.Parse(rest); err != nil {
		b.fail(source, err)
	} else {
		b.add(source, line.Key(), &line.Sample)
		c.isWriter = true
	}
	return true
}

// handleCommand replies only once the lines before are durable, so any command serves as an acknowledgement.
func (c *connection) handleCommand(b *batch, source span, word string) (goOn bool) {
	answer, isKnown := commands[word]
	if !isKnown {
		b.fail(source, unknownCommand(word))
		return !c.isForeign(b.textOf(source))
	}
	if !c.commit(b) {
		b.reset(b.text, false)
		return false
	}
	if answer == nil {
		return false
	}
	answer(c)
	c.replies.flush()
	return true
}

var commands = map[string]func(*connection){
	"exit":   nil,
	"help":   func(c *connection) { c.replies.add("available commands: exit help put stats status version") },
	"status": func(c *connection) { c.replies.add("ok") },
	"version": func(c *connection) {
		c.replies.add(fmt.Sprintf("net.opentsdb %s built at revision %s (halite)\nBuilt on - by -@-:-", apiVersion, c.opts.Version))
	},
	"stats": func(c *connection) {
		for _, s := range c.statistics(c.table) {
			c.replies.add(fmt.Sprintf("%s %d %s type=%s host=%s", s.Metric, s.Timestamp, s.Value, s.Tags["type"], s.Tags["host"]))
		}
	},
}

// isForeign reports a line of another protocol. A web page can have a browser send
// HTTP, TLS or TURN to this port with lines of its choice further on. None of those
// can start with a point, so after one any bad line fails alone.
func (c *connection) isForeign(line []byte) bool {
	word, _ := cutWord(skipBlanks(line))
	return !c.isWriter && string(word) != "put" && (bytes.Contains(line, []byte(" HTTP/")) || bytes.EqualFold(word, []byte("Host:")) ||
		bytes.ContainsFunc(bytes.TrimSpace(line), func(r rune) bool { return r != '\t' && unicode.IsControl(r) }))
}

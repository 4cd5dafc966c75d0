package master

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"
)

// TestScripts runs the scenarios in testdata; -rewrite updates their output.
// Each block is a "do", whose lines are these commands:
//
//	join S...                  servers get leases
//	stop S, expire S           a server stops serving; its lease ends
//	mode S MODE, cut-off S     it describes itself anew
//	silence S                  its reports no longer arrive
//	create T N WRITES GIB      a table of N regions, each with that load
//	drop T, split RANGE        the catalog changes
//	load RANGE WRITES          a region's load changes
//	move RANGE S               an operator's move
//	look                       the next step uses the view of this moment
//	step, act                  one turn of the master; one of the owners
//	run DURATION               both take turns, a second apart
//	wait DURATION              only the master does
//	show                       what each server holds
//	show-garbage               list collections of garbage from now on
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := script{world: newWorld(t)}
		datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string {
			s.out.Reset()
			for line := range strings.Lines(d.Input) {
				words := strings.Fields(line)
				s.do(words[0], words[1:])
			}
			return s.out.String()
		})
	})
}

type script struct {
	*world
	silent      []ServerID
	stale       *sighting
	quiet       bool
	showGarbage bool
	out         strings.Builder
}

func (s *script) do(command string, args []string) {
	number := func(i int) (n float64) {
		_, err := fmt.Sscan(args[i], &n)
		require.NoError(s.t, err)
		return n
	}
	place := func() (r Range) {
		_, err := fmt.Sscanf(args[0], "%d/%x-%x", &r.Table, &r.Span.First, &r.Span.Last)
		require.NoError(s.t, err)
		return r
	}
	switch command {
	case "join":
		for _, id := range args {
			s.join(ServerID(id))
		}
	case "stop":
		s.stopped[ServerID(args[0])] = true
	case "expire":
		s.expire(ServerID(args[0]))
	case "mode":
		s.server(ServerID(args[0])).Mode = Mode(args[1])
	case "cut-off":
		s.server(ServerID(args[0])).CutOff = true
	case "silence":
		s.silent = append(s.silent, ServerID(args[0]))
	case "create":
		s.createTable(uint64(number(0)), int(number(1)), func(int) Load { return Load{Writes: number(2), Bytes: number(3) * (1 << 30)} })
	case "drop":
		s.dropTable(uint64(number(0)))
	case "split":
		s.split(place())
	case "load":
		regions, _ := s.within(place())
		regions[0].load.Writes = number(1)
	case "move":
		i, _ := slices.BinarySearchFunc(s.assignments, place(), Assignment.Compare)
		s.swap(s.assignments[i], s.assignments[i].MovedTo(ServerID(args[1]), Operator))
	case "look":
		s.stale = new(s.look())
	case "step":
		s.step()
	case "act":
		for _, a := range s.pending() {
			s.act(a)
		}
	case "run", "wait":
		d, err := time.ParseDuration(args[0])
		require.NoError(s.t, err)
		s.quiet = true
		for range d / time.Second {
			if s.step(); command == "run" {
				s.do("act", nil)
			}
		}
		if s.quiet = false; command == "run" {
			s.requireOneOwnerEach()
		}
	case "show-garbage":
		s.showGarbage = true
	case "show":
		s.out.WriteString(s.describe())
	default:
		s.t.Fatalf("unknown command %q", command)
	}
}

func (s *script) step() {
	s.now = s.now.Add(time.Second)
	seen := s.look()
	if s.stale != nil {
		seen, s.stale = *s.stale, nil
	}
	s.report(s.silent...)
	plan := s.master.Step(s.now, seen.View)
	say := func(format string, args ...any) {
		fmt.Fprintf(&s.out, "%4ds "+format+"\n", append([]any{s.now.Unix()}, args...)...)
	}
	stored := s.store(seen, plan.Changes)
	for _, c := range stored {
		switch {
		case len(c.New) == 0:
			say("unassign %s", c.Old.Range)
		case len(c.New) == 2:
			say("halve %s, %s on %s", c.Old.Range, c.Old.State, c.Old.Owner)
		case c.New[0].State == Closing:
			say("move %s from %s to %s (%s)", c.Old.Range, c.Old.Owner, c.New[0].Next, c.New[0].Cause)
		case c.New[0].Cause != Creation || !s.quiet:
			say("assign %s to %s (%s)", c.Old.Range, c.New[0].Owner, c.New[0].Cause)
		}
	}
	if refused := len(plan.Changes) - len(stored); refused > 0 {
		say("etcd refuses %d of %d changes", refused, len(plan.Changes))
	}
	for _, a := range plan.Splits {
		say("split %s on %s", a.Range, a.Owner)
		s.split(a.Range)
	}
	if plan.Collect && s.showGarbage {
		say("collect garbage")
	}
}

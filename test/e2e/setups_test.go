package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rowrelay/testenv/compare"
	"rowrelay/testenv/relay"
	"rowrelay/testenv/setups"
)

// TestRandomSetups shows that `check` is right: each refusal's cure works, and after Ready the copy ends equal.
func TestRandomSetups(t *testing.T) {
	t.Parallel()
	const seedsPerLane = 50
	count := cmp.Or(*seeds, 2)
	lanes := min(1+count/seedsPerLane, 3)
	for lane := range lanes {
		t.Run(fmt.Sprint("lane", lane), func(t *testing.T) {
			t.Parallel()
			servers := setups.NewServers(t)
			for seed := *firstSeed + lane; seed < *firstSeed+count; seed += lanes {
				t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { mirrorSetup(t, servers, seed) })
			}
		})
	}
}

func mirrorSetup(t *testing.T, servers *setups.Servers, seed uint64) {
	setup := setups.Draw(t, servers, seed)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("to repeat: make fuzz-mirror PART=Setups FIRST_SEED=%d SEEDS=1\n%s", seed, setup.Author.Log())
		}
	})
	cureUntilReady(t, setup)
	node := relay.Mirror(t, mirrorArguments(setup)...)
	expectEqual := func() {
		t.Helper()
		node.CatchUp(t)
		must(t, setup.Compare())
	}
	expectEqual()

	// No check can know the values that are yet to be written.
	node.Kill()
	setup.Flags = append(setup.Flags, allowSubstitutes)
	node.SetMirror(mirrorArguments(setup)...)
	node.Start(t)
	setup.WritePairs()
	random := rand.New(rand.NewPCG(seed, 1))
	for range 12 {
		if random.IntN(4) == 0 && !setup.Loaded {
			setup.Author.Alter()
		} else {
			setup.Author.Write()
		}
	}
	expectEqual()
	ask(t, node, 0, "verify", node.Name)
}

const allowSubstitutes = "--strict=false"

func mirrorArguments(setup *setups.Setup) []string {
	return slices.Concat(setup.Flags, []string{setup.Source.URL, setup.Target.URL})
}

// cureUntilReady follows what `check` prints. A cure may bring the next fault to light, but must end its own.
func cureUntilReady(t *testing.T, setup *setups.Setup) {
	var cured []string
	for {
		result := runCheck(t, append([]string{"--json"}, mirrorArguments(setup)...)...)
		if result.Code == 0 {
			return
		}
		var checkups []checkup
		err := json.Unmarshal([]byte(result.Stdout), &checkups)
		if err != nil || len(checkups) != 2 || len(checkups[0].Errors)+len(checkups[1].Errors) == 0 {
			t.Fatalf("check failed without naming an error: %s", result)
		}
		// As a user would, follow the first alone: it may have caused the others.
		end := setup.Source
		refusals := checkups[0].Errors
		if len(refusals) == 0 {
			end = setup.Target
			refusals = checkups[1].Errors
		}
		if slices.Contains(cured, refusals[0]) {
			t.Fatalf("the cure didn't work: %s", refusals[0])
		}
		cured = append(cured, refusals[0])
		followCure(t, setup, end, refusals[0])
	}
}

// sqlCure ends where another way is offered.
var sqlCure = regexp.MustCompile(`(?s)run: ([A-Z]{3}.*?)(?:; or .*)?$`)

func followCure(t *testing.T, setup *setups.Setup, end *setups.End, refusal string) {
	setup.Note("check: %s", refusal)
	found := sqlCure.FindStringSubmatch(refusal)
	switch {
	case strings.Contains(refusal, allowSubstitutes):
		setup.Flags = append(setup.Flags, allowSubstitutes)
	case found != nil:
		setup.Run(end, found[1])
		if strings.Contains(refusal, "RECONNECT") {
			setup.Reconnect(end)
		}
	case end.Engine == compare.EngineSQLite && strings.HasSuffix(refusal, "allow NULL in it"):
		setup.AllowNull()
	default:
		t.Fatalf("check gave no cure to follow: %s", refusal)
	}
}

package tree

import (
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/sys/seedtest"
)

func TestMain(m *testing.M) { seedtest.Main(m) }

func TestListIsLikeASortedSlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var list List[int]
		var want []int
		for _, v := range rapid.SliceOfN(rapid.IntRange(0, 60), 0, 200).Draw(t, "values") {
			i, found := slices.BinarySearch(want, v)
			first, at := list.Search(func(n *int) bool { return *n >= v })
			if at != i || first != list.At(i) || (first == nil) != (i == len(want)) {
				t.Fatalf("%d is found at %d in %v", v, at, want)
			}
			if found {
				list.Delete(i)
				want = slices.Delete(want, i, i+1)
			} else {
				list.Insert(i, v)
				want = slices.Insert(want, i, v)
			}
			var got []int
			for n := range list.All {
				got = append(got, *n)
			}
			if !slices.Equal(got, want) || list.Len() != len(want) {
				t.Fatalf("got %v of length %d, want %v", got, list.Len(), want)
			}
		}
	})
}

// Every operation follows one way down the tree, so the steps of a search stand for the work of all.
func TestWorkIsLogarithmicInAnyOrder(t *testing.T) {
	const n = 20_000
	shuffled := rand.New(rand.NewPCG(1, 2)).Perm(n)
	for order, value := range map[string]func(int) int{
		"oldest first": func(i int) int { return i },
		"newest first": func(i int) int { return -i },
		"shuffled":     func(i int) int { return shuffled[i] },
	} {
		var list List[int]
		steps := 0
		for i := range n {
			_, at := list.Search(func(v *int) bool {
				steps++
				return *v >= value(i)
			})
			list.Insert(at, value(i))
		}
		if steps > 40*n {
			t.Errorf("%s: %d steps for each element, where about 20 are expected", order, steps/n)
		}
	}
}

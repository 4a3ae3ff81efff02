package state_test

import (
	"fmt"

	"github.com/heddle/heddle/state"
)

// Two calls of one batch write the same two keys. The slot's reducer combines
// its values; the other key keeps the later one, and is reported.
func ExampleApply() {
	cart := state.NewSlot("cart", state.Append[string]())

	outcome := state.Apply(state.State{}, [][]state.Write{
		{state.Put("cart", []string{"Dune"}), state.Put("shelf", "fiction")},
		{state.Put("cart", []string{"Cosmos"}), state.Put("shelf", "science")},
	}, []state.Declaration{cart})

	fmt.Println(cart.Get(outcome.State))
	fmt.Println(state.Get(outcome.State, "shelf", ""), outcome.Conflicts)
	// Output:
	// [Dune Cosmos]
	// science [shelf]
}

// A slot with a reducer of its own, whose value carries over from run to run.
func ExampleFunc() {
	lowest := state.Func(func(current, written int) (int, error) { return min(current, written), nil })
	price := state.NewSlot("best_price", lowest).WithInitial(100).WithScope(state.Session)

	outcome := state.Apply(state.State{}, [][]state.Write{
		{state.Put(price.Name(), 80)},
		{state.Put(price.Name(), 95)},
	}, []state.Declaration{price})

	fmt.Println(price.Get(state.State{}), price.Get(outcome.State))
	// Output: 100 80
}

// Spends its time in main.stir, called by main.cook.
package main

//go:noinline
func stir(rounds uint64) uint64 {
	state := uint64(1)
	for round := uint64(0); round < rounds; round++ {
		state = (state ^ round) * 6364136223846793005
	}
	return state
}

//go:noinline
func cook() uint64 {
	return stir(200000000) + 1
}

func main() {
	println(cook())
}

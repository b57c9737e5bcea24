package main

/*
void c_leaf(void);
void c_middle(void);
*/
import "C"

//export calledBack
func calledBack() { stir(200000); C.c_leaf() }

//go:noinline
func intoC() { C.c_leaf() }

//go:noinline
func throughC() { C.c_middle() }

func init() { modes["c"], modes["callback"] = intoC, throughC }

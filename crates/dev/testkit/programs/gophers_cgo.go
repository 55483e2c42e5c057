// This file adds a scene to gophers.go in which Go calls C, and C calls back.
package main

/*
void called_back(void);

static __attribute__((noinline)) void spin_in_c(void) {
	for (volatile int round = 0; round < 1000000; round++) {}
}

static __attribute__((noinline)) int work_in_c(void) {
	spin_in_c();
	called_back();
	return 1;
}
*/
import "C"

//export called_back
func called_back() {
	light()
}

func init() {
	scenes["cgo"] = func() { C.work_in_c() }
}

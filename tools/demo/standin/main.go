// Command standin takes rtk's place in the demo when the real one cannot be had.
package main

import "os"

func main() {
	os.Stdout.WriteString("rtk 0.0.0-standin (a stand-in, not rtk)\n")
}

// Command rtk-inject adds a verified rtk to container images, with no daemon.
package main

import (
	"os"

	"github.com/rtk-inject/rtk-inject/internal/cli"
)

func main() { os.Exit(cli.Main()) }

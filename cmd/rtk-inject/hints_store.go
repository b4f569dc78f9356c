package main

import "github.com/rtk-inject/rtk-inject/container/store"

var storeHints = []hint{
	ifIs(store.ErrURLScheme, "for a registry without TLS, pass --plain-http HOST"),
}

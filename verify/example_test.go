package verify_test

import (
	"fmt"
	"log"

	"github.com/rtk-inject/rtk-inject/verify"
)

// Opening a release uses no network: it only settles which bytes are meant.
// Release.Binary would then download and check them.
func ExampleOpen() {
	release, err := verify.Open(verify.Options{Version: "0.50.0"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(release.Digests("amd64"))
	fmt.Println(release.Digests("s390x"))
	// Output:
	// [sha256:bc2b8902b0d9c796c82ef45f16ae2307e17757afeca5ee156235a3dc7bda5f89]
	// []
}

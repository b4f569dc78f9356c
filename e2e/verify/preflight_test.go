//go:build e2e

package verify

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// The drawn images serve as bases here. Another test holds verify to podman on them.
func TestAddAgreesWithVerifyOnDrawnImages(t *testing.T) {
	r := newRuntimes(t)
	counts := map[string]int{}
	for n := *seed; n < *seed+2**oddImages; n++ {
		image := drawImage(rand.New(rand.NewPCG(n, 0)), r.rtk, r.impostor)
		twin := fmt.Sprint("oci:twin", n, ":1")
		switch added := r.Try("rtk-inject", append([]string{"add", r.write(image), twin}, r.flags...)...); {
		case added.Code != 0:
			counts["refused"]++
			if !strings.Contains(added.Stderr, "would not work") && !strings.Contains(added.Stderr, "unusable path") {
				t.Errorf("-odd.seed %d: add gives no cause: %s\n%s", n, added.Stderr, image)
			}
		case strings.Contains(added.Stderr, "the base itself may not start"):
			counts["the base is at fault"]++
		default:
			counts["written"]++
			if verdict := r.verify(twin); verdict.Code != 0 {
				t.Errorf("-odd.seed %d: add wrote what verify rejects\n%s\n%s", n, image, verdict.Stdout)
			}
		}
	}
	t.Log(counts)
	if counts["written"] < int(*oddImages/2) || counts["refused"] == 0 {
		t.Errorf("the images lack variety, or add is too strict: %v", counts)
	}
}

package container_test

import (
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/container"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func TestAJobWithoutABaseIsAnError(t *testing.T) {
	injector := kit.Must(container.New(nil, container.Options{}))
	for _, started := range []bool{false, true} {
		job := container.Job{Names: []string{"1"}}
		if started {
			job.Start(t.Context())
		}
		if _, err := injector.Add(t.Context(), job); err == nil || !strings.Contains(err.Error(), "Base") {
			t.Errorf("started %v: got %v", started, err)
		}
	}
}

package status_test

import (
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

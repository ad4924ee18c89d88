package hold

import (
	"testing"

	"shellstreaming/internal/sys/seedtest"
)

func TestMain(m *testing.M) { seedtest.Main(m) }

package rotation

import (
	"slices"
	"strings"
	"testing"
)

func TestAncestors(t *testing.T) {
	for name, want := range map[string]string{
		"app.log": "", "w10": "", "1.2": "1", "app.log.12": "app.log", "app.log.old": "app.log", "app.log.gz": "app.log",
		"app.log-20250102.gz": "app.log app.log-20250102", "app.3.log": "app.log", "app-2025-01.log": "app.log app-2025.log",
	} {
		if got, _ := Ancestors(name); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: %q", name, got)
		}
	}
}

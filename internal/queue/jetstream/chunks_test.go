package jetstream

import (
	"os"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
)

func TestVersion1Chunk(t *testing.T) {
	block, err := os.ReadFile("testdata/v1.chunk")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := appendChunk([]byte("before "), block); err != nil || string(got) != "before "+strings.Repeat("a record\n", 100) {
		t.Errorf("got %q, %v", got, err)
	}
	for name, bad := range map[string][]byte{"empty": nil, "cut": block[:len(block)-1], "huge": s2.Encode(nil, make([]byte, maxChunk+1))} {
		if _, err := appendChunk(nil, bad); err == nil {
			t.Errorf("a block that is %s was taken", name)
		}
	}
}

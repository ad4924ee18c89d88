package sink

import (
	"strings"
	"testing"
	"time"
)

func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{"a/{t:%Y/%m}/{k}.csv.gz", "{t:%3N%q%Ey%:z}", "{{{t:%}", "{t:%_5d%Z}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		template, err := ParseTemplate(text)
		if err != nil {
			return
		}
		for _, s := range template.slots {
			name := string(s.time.Append(nil, time.Unix(1e9, 5).UTC()))
			if strings.Contains(name, "%") && !strings.Contains(s.layout, "%%") {
				t.Errorf("%q leaves a directive in %q", s.layout, name)
			}
		}
	})
}

package login

import (
	"bytes"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
)

func TestChecksumIsThatOfCksum(t *testing.T) {
	for _, size := range []int{0, 1, 7, 255, 256, 70001} {
		data := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
		cmd := exec.Command("cksum")
		cmd.Stdin = bytes.NewReader(data)
		want, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		var sum cksum
		_, _ = sum.Write(data[:size/3])
		_, _ = sum.Write(data[size/3:])
		if sum.String()+"\n" != string(want) {
			t.Errorf("%d bytes: %s, but cksum prints %s", size, sum.String(), want)
		}
	}
}

func FuzzHear(f *testing.F) {
	f.Add("You have mail.\r\n\x1b[1m")
	f.Add("ss-shell-login")
	f.Fuzz(func(t *testing.T, banner string) {
		if strings.Contains(banner, "ss-shell-login ") || len(banner) > maxBanner/2 {
			t.Skip()
		}
		r := strings.NewReader(banner + "\nss-shell-login foreign Linux mips\nrest")
		word, text, err := hear(r)
		if word != "foreign" || text != "Linux mips" || err != nil || r.Len() != len("rest") {
			t.Errorf("%q, %q, %v, and %d bytes are left", word, text, err, r.Len())
		}
	})
}

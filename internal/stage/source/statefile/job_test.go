package statefile

import "testing"

func TestAStoredEncodingWhoseNameIsUnknownDoesNotLockAStateFile(t *testing.T) {
	was := Job{Names: []string{"log"}, Encoding: "cp932"}
	if how := was.Differs(Job{Names: was.Names, Encoding: "shift_jis"}); how != "" {
		t.Error(how)
	}
}

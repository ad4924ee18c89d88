package source

import "testing"

func TestAStoredEncodingWhoseNameIsUnknownDoesNotLockAStateFile(t *testing.T) {
	was := job{Names: []string{"log"}, Encoding: "cp932"}
	if how := was.differs(job{Names: was.Names, Encoding: "shift_jis"}); how != "" {
		t.Error(how)
	}
}

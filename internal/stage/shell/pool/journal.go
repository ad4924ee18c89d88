package pool

import (
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/shell/protocol"
)

// Journal keeps an account of runs, and knows those of earlier jobs. Several goroutines may use it at once.
type Journal interface {
	// Done reports whether an earlier job has done the one record of t.
	Done(j *Job, t *Task) (bool, error)
	// Foresee returns how many of the next records of the input Done will find done.
	Foresee(f *protocol.Formats, recs frame.Records) (int, error)
	// Ran takes the account of a run that has ended with err, after all its tries. It may leave a LogLine in t.
	Ran(j *Job, t *Task, a *Answer, err error) error
	// Passing says that the answer of t, which has a LogLine, is the next to go out.
	Passing(t *Task) error
}

// Effort is what it took to get an answer from a run.
type Effort struct {
	// Start is when the first try began. Status is the exit status of the last.
	Start         time.Time
	Tries, Status int
}

// SkipIfDone gives a prepared task an empty answer if an earlier job has done it, and then sets its AlreadyDone.
func (j *Job) SkipIfDone(t *Task) (err error) {
	if j.Journal == nil {
		return nil
	}
	t.AlreadyDone, err = j.Journal.Done(j, t)
	if t.AlreadyDone {
		t.Answers = []*Answer{{To: 1}}
	}
	return err
}

// Ran tells the journal, if there is one, of a run that has ended with err. It returns err, unless the journal fails.
func (j *Job) Ran(t *Task, a *Answer, err error) error {
	if j.Journal == nil {
		return err
	}
	if logErr := j.Journal.Ran(j, t, a, err); logErr != nil {
		return logErr
	}
	return err
}

package shell

import (
	"shellstreaming/internal/stage/shell/dryrun"
	"shellstreaming/internal/stage/shell/joblog"
	"shellstreaming/internal/stream"
)

// openLog opens the job log, if there is one.
func (s *Shell) openLog(c Config) (err error) {
	if c.Log.Path == "" {
		return nil
	}
	s.log, err = joblog.Open(s.stage, c.Log, c.Options)
	if err == nil {
		s.setup.Journal = s.log
	}
	return err
}

// Operator is the stage's stream.Operator.
func (s *Shell) Operator(out stream.Sink) (stream.Sink, error) {
	if s.log != nil {
		out = s.log.Output(out)
	}
	in, err := s.operator(out)
	if s.config.DryRun {
		in = dryrun.Guard(in)
	}
	return in, err
}

//go:build !unix

package realredis

import (
	"errors"
	"fmt"
	"os"
)

// Pause needs SIGSTOP, which this system lacks.
func Pause(*os.Process) error { return fmt.Errorf("pausing a process: %w", errors.ErrUnsupported) }

// Resume undoes Pause.
func Resume(p *os.Process) error { return Pause(p) }

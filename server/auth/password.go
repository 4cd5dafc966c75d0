package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/bcrypt"
)

const (
	maxPasswordBytes = 72 // bcrypt ignores the rest
	maxCost          = 14 // about a second
	// patience is how long a caller waits for their password to be checked.
	patience = 5 * time.Second
	// After a wrong password the hasher rests this many times as long as it
	// worked, so that guessing takes a tenth of one core at most.
	restFactor = 9
)

// ErrBusy says that a password has not been checked, and may well be right.
var ErrBusy = errors.New("too many passwords are waiting to be checked: try again shortly, or use a token")

// HashPassword returns the hash by which an auth file knows a password.
func HashPassword(password string) (string, error) {
	if password == "" || len(password) > maxPasswordBytes {
		return "", fmt.Errorf("a password must have 1 to %d bytes", maxPasswordBytes)
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	return string(hash), err
}

// A password is a slow hash, and what has been learnt from it. Once the right
// password has been seen, a fast hash tells it from all others.
type password struct {
	hash             string
	salt             string
	right, lastWrong atomic.Pointer[digest]
	// turn lets one attempt at a time queue for the hasher, so that guesses at one name do not shut out the others.
	turn turn
}

func newPassword(hash string) (*password, error) {
	const hashLength = 60
	cost, err := bcrypt.Cost([]byte(hash))
	if err != nil || len(hash) != hashLength {
		return nil, errors.New(`a password is listed by its bcrypt hash: "halite token --password-stdin" or "htpasswd -nB" makes one`)
	}
	if cost > maxCost {
		return nil, fmt.Errorf("the cost of the password's hash is %d, above the limit of %d", cost, maxCost)
	}
	return &password{hash: hash, salt: rand.Text(), turn: make(turn, 1)}, nil
}

func (p *password) verify(ctx context.Context, h *hasher, attempt string) error {
	sum := digestOf(p.salt + attempt)
	if known, err := p.recall(sum); known {
		return err
	}
	if len(attempt) > maxPasswordBytes {
		return ErrWrong
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if !p.turn.take(ctx) {
		return ErrBusy
	}
	defer p.turn.give()
	if known, err := p.recall(sum); known {
		return err
	}
	learnt := sum // a copy, so that only this path allocates
	err := h.compare(ctx, p.hash, attempt)
	if err == nil {
		p.right.Store(&learnt)
	} else if errors.Is(err, ErrWrong) {
		p.lastWrong.Store(&learnt)
	}
	return err
}

func (p *password) recall(sum digest) (known bool, _ error) {
	right, wrong := p.right.Load(), p.lastWrong.Load()
	if right != nil && *right == sum {
		return true, nil
	}
	return right != nil || wrong != nil && *wrong == sum, ErrWrong
}

// A hasher computes one slow hash at a time.
type hasher struct {
	turn      turn
	restUntil time.Time // guarded by turn
	hashes    atomic.Int64
}

func (h *hasher) compare(ctx context.Context, hash, attempt string) error {
	if !h.turn.take(ctx) {
		return ErrBusy
	}
	defer h.turn.give()
	select {
	case <-time.After(time.Until(h.restUntil)):
	case <-ctx.Done():
		return ErrBusy
	}
	h.hashes.Add(1)
	began := time.Now()
	if bcrypt.CompareHashAndPassword([]byte(hash), []byte(attempt)) != nil {
		h.restUntil = time.Now().Add(restFactor * time.Since(began))
		return ErrWrong
	}
	return nil
}

// A turn is a lock that is granted in order of arrival, and that a waiter can give up on.
type turn chan struct{}

func (t turn) take(ctx context.Context) bool {
	select {
	case t <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (t turn) give() { <-t }

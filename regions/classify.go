package regions

// Unavailable gives another package's error the class ErrUnavailable, and keeps its message.
func Unavailable(err error) error { return classError{err, ErrUnavailable} }

// Invalid is to ErrInvalid as Unavailable is to ErrUnavailable.
func Invalid(err error) error { return classError{err, ErrInvalid} }

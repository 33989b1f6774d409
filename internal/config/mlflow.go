package config

import (
	"errors"
	"net/url"
	"strings"
)

// MLflow says where to copy a run to. With no URL, it goes nowhere.
type MLflow struct {
	// The address of an [MLflow server](trackers.md#mlflow) to copy the run to.
	URL Address `key:"url"`
	// Its experiment, which is created if need be.
	Experiment string `key:"experiment"`
}

// An Address is a server's URL, without a slash at its end.
type Address string

// UnmarshalText refuses a password, which would end up in checkpoints and reports.
func (a *Address) UnmarshalText(text []byte) error {
	u, err := url.Parse(string(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil ||
		strings.ContainsAny(string(text), "?#") {
		return errors.New("an address such as http://localhost:5000, with no user or password (those go in the environment)")
	}
	*a = Address(strings.TrimRight(u.String(), "/:"))
	return nil
}

package mlflow

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// newClient reads the environment variables that MLflow's own client does.
func newClient(address string) (*client, error) {
	security, err := tlsFromEnvironment()
	if err != nil {
		return nil, err
	}
	timeout := 2 * time.Minute
	if seconds, err := strconv.ParseUint(os.Getenv("MLFLOW_HTTP_REQUEST_TIMEOUT"), 10, 32); err == nil && seconds > 0 {
		timeout = time.Duration(seconds) * time.Second
	}
	return &client{
		address:   address,
		workspace: strings.TrimSpace(os.Getenv("MLFLOW_WORKSPACE")),
		user:      os.Getenv("MLFLOW_TRACKING_USERNAME"),
		password:  os.Getenv("MLFLOW_TRACKING_PASSWORD"),
		token:     os.Getenv("MLFLOW_TRACKING_TOKEN"),
		http: &http.Client{
			Timeout:   timeout,
			Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: security, IdleConnTimeout: time.Minute},
			// A redirect is not followed, so nothing goes anywhere but to the configured address.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

func tlsFromEnvironment() (*tls.Config, error) {
	insecure := os.Getenv("MLFLOW_TRACKING_INSECURE_TLS")
	security := &tls.Config{InsecureSkipVerify: insecure == "1" || strings.EqualFold(insecure, "true")}
	if path := os.Getenv("MLFLOW_TRACKING_SERVER_CERT_PATH"); path != "" {
		if security.InsecureSkipVerify {
			return nil, errors.New("MLFLOW_TRACKING_INSECURE_TLS and MLFLOW_TRACKING_SERVER_CERT_PATH are both set: keep one")
		}
		security.RootCAs = readAuthorities(path)
		if security.RootCAs == nil {
			return nil, fmt.Errorf("MLFLOW_TRACKING_SERVER_CERT_PATH is %s, where no certificate can be read: name a PEM file", path)
		}
	}
	if path := os.Getenv("MLFLOW_TRACKING_CLIENT_CERT_PATH"); path != "" {
		own, err := tls.LoadX509KeyPair(path, path)
		if err != nil {
			return nil, fmt.Errorf("MLFLOW_TRACKING_CLIENT_CERT_PATH must name a PEM file with a certificate and its key: %w", err)
		}
		security.Certificates = []tls.Certificate{own}
	}
	return security, nil
}

// readAuthorities takes a PEM file or a folder of them. It returns nil if there is no certificate.
func readAuthorities(path string) *x509.CertPool {
	files := []string{path}
	entries, _ := os.ReadDir(path) // a file has none
	for _, entry := range entries {
		files = append(files, filepath.Join(path, entry.Name()))
	}
	pool, found := x509.NewCertPool(), false
	for _, file := range files {
		if text, err := os.ReadFile(file); err == nil && pool.AppendCertsFromPEM(text) {
			found = true
		}
	}
	if !found {
		return nil
	}
	return pool
}

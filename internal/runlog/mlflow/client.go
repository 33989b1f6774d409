package mlflow

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/stipple-ml/stipple/internal/base/httpretry"
)

// A client calls the REST API of the server at an address.
type client struct {
	address, workspace    string
	user, password, token string
	http                  *http.Client
}

// A transient error may not happen again.
type transient struct {
	error
	wait time.Duration // the least that the server asks for
}

func (t transient) Unwrap() error { return t.error }

// An apiError is an answer other than success.
type apiError struct {
	Code    string `json:"error_code"`
	Message string `json:"message"`
	status  string
	hint    string
}

func (r *apiError) Error() string {
	return fmt.Sprintf("%.300s%s", cmp.Or(r.Message, "it answers "+r.status), r.hint)
}

func hasErrorCode(err error, code string) bool {
	r, ok := errors.AsType[*apiError](err)
	return ok && r.Code == code
}

type object = map[string]any

func (c *client) get(ctx context.Context, endpoint string, query url.Values, reply any) error {
	return c.call(ctx, http.MethodGet, "mlflow/"+endpoint+"?"+query.Encode(), "", nil, reply)
}

func (c *client) post(ctx context.Context, endpoint string, request object, reply any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodPost, "mlflow/"+endpoint, "application/json", body, reply)
}

func (c *client) upload(ctx context.Context, path string, content []byte) error {
	route := "mlflow-artifacts/artifacts" + (&url.URL{Path: path}).EscapedPath()
	return c.call(ctx, http.MethodPut, route, "application/octet-stream", content, nil)
}

func (c *client) call(ctx context.Context, method, path, contentType string, body []byte, reply any) error {
	const maxBytes = 64 << 20
	request, err := http.NewRequestWithContext(ctx, method, c.address+"/api/2.0/"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	if c.workspace != "" {
		request.Header.Set("X-Mlflow-Workspace", c.workspace)
	}
	if c.user != "" && (c.password != "" || c.token == "") {
		request.SetBasicAuth(c.user, c.password)
	} else if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: set MLFLOW_TRACKING_SERVER_CERT_PATH to its authority's certificate", untrusted)
	} else if err != nil {
		return transient{error: cmp.Or(errors.Unwrap(err), err)} // without the endpoint's URL
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxBytes))
	switch {
	case response.StatusCode != http.StatusOK:
		return c.refusal(response, text)
	case err != nil:
		return transient{error: err}
	case reply != nil && json.Unmarshal(text, reply) != nil:
		return errors.New("it does not answer as MLflow does: check log.mlflow.url")
	}
	return nil
}

// refusal is the error for a response other than success.
func (c *client) refusal(response *http.Response, body []byte) error {
	r := &apiError{status: response.Status}
	_ = json.Unmarshal(body, r) // a proxy's page says no more than its status
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		r.hint = ": set MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"
	case strings.Contains(strings.ToLower(r.Message), "workspace"):
		r.hint = fmt.Sprintf(": check MLFLOW_WORKSPACE, which is %q", c.workspace)
	case httpretry.Transient(response.StatusCode):
		return transient{r, httpretry.Wait(response, time.Now())}
	}
	return r
}

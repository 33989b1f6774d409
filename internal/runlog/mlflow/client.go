package mlflow

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"
)

// A client calls the REST API of the server at an address.
type client string

// A redirect is not followed, so nothing goes anywhere but to the configured address.
var transport = &http.Client{
	Timeout: 2 * time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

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

func (c client) get(ctx context.Context, endpoint string, query url.Values, reply any) error {
	return c.call(ctx, http.MethodGet, "mlflow/"+endpoint+"?"+query.Encode(), "", nil, reply)
}

func (c client) post(ctx context.Context, endpoint string, request object, reply any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodPost, "mlflow/"+endpoint, "application/json", body, reply)
}

func (c client) upload(ctx context.Context, path string, content []byte) error {
	route := "mlflow-artifacts/artifacts" + (&url.URL{Path: path}).EscapedPath()
	return c.call(ctx, http.MethodPut, route, "application/octet-stream", content, nil)
}

func (c client) call(ctx context.Context, method, path, contentType string, body []byte, reply any) error {
	const maxBytes = 64 << 20
	request, err := http.NewRequestWithContext(ctx, method, string(c)+"/api/2.0/"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	if user := os.Getenv("MLFLOW_TRACKING_USERNAME"); user != "" {
		request.SetBasicAuth(user, os.Getenv("MLFLOW_TRACKING_PASSWORD"))
	} else if token := os.Getenv("MLFLOW_TRACKING_TOKEN"); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := transport.Do(request)
	if err != nil {
		return cmp.Or(errors.Unwrap(err), err) // without the endpoint's URL
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxBytes))
	if response.StatusCode != http.StatusOK {
		r := &apiError{status: response.Status}
		_ = json.Unmarshal(text, r) // a proxy's page says no more than its status
		if response.StatusCode == http.StatusUnauthorized {
			r.hint = ": set MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"
		}
		return r
	}
	if err == nil && reply != nil && json.Unmarshal(text, reply) != nil {
		return errors.New("it does not answer as MLflow does: check log.mlflow.url")
	}
	return err
}

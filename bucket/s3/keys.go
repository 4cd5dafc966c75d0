package s3

import (
	"errors"
	"net/http"
	"os"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// findKeys returns the keys of the AWS_* variables or the shared credentials file, or
// else those of a role, which are fetched on first use and renewed before they expire.
func findKeys() (*credentials.Credentials, error) {
	keys := credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}})
	if found, err := keys.GetWithContext(nil); err == nil && found.AccessKeyID != "" {
		return keys, nil
	}
	role := &credentials.IAM{Client: &http.Client{Timeout: patience}}
	switch { // in the order in which the library looks
	case os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "":
		role.Endpoint = os.Getenv("AWS_ENDPOINT_URL_STS")
	case os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != "", os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "":
	case strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "false"): // a forgotten key must not make a server act as its machine
		role.Endpoint = os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT")
	default:
		return nil, errors.New("there are no S3 credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, " +
			"or AWS_EC2_METADATA_DISABLED=false for the role of an EC2 instance")
	}
	return credentials.New(role), nil
}

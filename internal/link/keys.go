package link

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/big"
	"os"
)

const (
	minSecret = 32
	maxSecret = 4096
)

var (
	// ErrNoSecret means that TCP was asked for with no secret, and without permission to be insecure.
	ErrNoSecret = errors.New("TCP needs a secret: put what ss-hub keygen prints in a file, and name it in SS_SECRET_FILE on both ends" +
		" (or, on a network that you trust, use ss-hub --insecure and SS_INSECURE=1)")
	errWrongSecret = errors.New("the two ends have different secrets; copy one SS_SECRET_FILE to both")
)

// NewSecret returns a fresh secret, as text.
func NewSecret() string {
	var b [32]byte
	_, _ = rand.Read(b[:]) // never fails
	return hex.EncodeToString(b[:])
}

// Keys are the TLS identities that follow from a secret. Whoever has the secret
// derives the same two key pairs, so each end knows which key the other must prove.
type Keys struct{ client, server *tls.Config }

// DeriveKeys makes the keys for a secret. Blanks around it do not count.
func DeriveKeys(secret []byte) (*Keys, error) {
	secret = bytes.TrimSpace(secret)
	if len(secret) < minSecret || len(secret) > maxSecret {
		return nil, fmt.Errorf("a secret has %d to %d characters; make one with ss-hub keygen", minSecret, maxSecret)
	}
	client, err := identity(secret, "client")
	if err != nil {
		return nil, err
	}
	server, err := identity(secret, "server")
	if err != nil {
		return nil, err
	}
	return &Keys{client: pinned(client, server), server: pinned(server, client)}, nil
}

// KeysFromEnv reads the secret in the file $SS_SECRET_FILE, and warns if other users can too.
func KeysFromEnv(warn func(string)) (*Keys, error) {
	path := os.Getenv("SS_SECRET_FILE")
	if path == "" {
		return nil, ErrNoSecret
	}
	f, err := os.Open(path)
	if err != nil {
		// The value is left out: it may be the secret itself, set by mistake.
		if _, notHex := hex.DecodeString(path); notHex == nil && len(path) >= minSecret {
			return nil, errors.New("SS_SECRET_FILE must name a file that holds the secret, not hold the secret itself")
		}
		return nil, fmt.Errorf("SS_SECRET_FILE: %w", err)
	}
	defer func() { _ = f.Close() }()
	secret, err := io.ReadAll(io.LimitReader(f, 2*maxSecret))
	if err != nil {
		return nil, fmt.Errorf("SS_SECRET_FILE: %w", err)
	}
	keys, err := DeriveKeys(secret)
	if err != nil {
		return nil, fmt.Errorf("SS_SECRET_FILE: %s: %w", path, err)
	}
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o044 != 0 {
		warn("other users may read the secret; run chmod 600 " + path)
	}
	return keys, nil
}

// ConfigFromEnv is a TCP client's Config: insecure under SS_INSECURE=1, else with KeysFromEnv.
func ConfigFromEnv(warn func(string)) (Config, error) {
	if os.Getenv("SS_INSECURE") == "1" {
		return Config{Insecure: true}, nil
	}
	keys, err := KeysFromEnv(warn)
	return Config{Keys: keys}, err
}

func identity(secret []byte, role string) (tls.Certificate, error) {
	seed, err := hkdf.Key(sha256.New, secret, nil, "shellstreaming link 1 "+role, ed25519.SeedSize)
	if err != nil {
		return tls.Certificate{}, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// pinned accepts only the peer's key. Names, dates and authorities play no
// part, so a host with a wrong clock or no DNS name still connects.
func pinned(own, peer tls.Certificate) *tls.Config {
	want := peer.PrivateKey.(ed25519.PrivateKey).Public().(ed25519.PublicKey)
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{own},
		ClientAuth:                  tls.RequireAnyClientCert,
		InsecureSkipVerify:          true, // VerifyConnection does it
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !want.Equal(state.PeerCertificates[0].PublicKey) {
				return errWrongSecret
			}
			return nil
		},
	}
}

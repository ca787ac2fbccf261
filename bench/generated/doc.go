// Package generated is a client of the fake's demo routes, made by oapi-codegen
// from openapi.yaml. Its test shows how such a client borrows harborkit's pacer.
// It is in this module so that the generator's runtime stays out of users' go.mod.
package generated

//go:generate go run github.com/oapi-codegen/oapi-codegen/v2/cmd/oapi-codegen@v2.9.0 -package generated -generate types,client -o client.gen.go openapi.yaml

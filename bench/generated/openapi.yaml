openapi: 3.0.3
info:
  title: The demo routes of harborkit fake
  description: An illustration. These are not routes of LinkHarbor's.
  version: "1"
paths:
  /demo/records:
    post:
      operationId: createRecord
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Record"}
      responses:
        "201":
          description: The new record
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Record"}
  /demo/records/{id}:
    get:
      operationId: getRecord
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The record
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Record"}
        "404":
          description: There is no such record
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Refusal"}
components:
  schemas:
    Record:
      type: object
      required: [title]
      properties:
        id: {type: string}
        title: {type: string}
    Refusal:
      type: object
      required: [error, message]
      properties:
        error: {type: string}
        message: {type: string}

---
version: 2
interactions:
    - id: 0
      request:
        proto: ""
        proto_major: 0
        proto_minor: 0
        content_length: 0
        host: ""
        body: '{"slug":"shop","url":"https://shop.example"}'
        url: http://127.0.0.1:44617/demo/records
        method: POST
      response:
        proto: HTTP/1.1
        proto_major: 1
        proto_minor: 1
        content_length: 57
        body: '{"id":"rec_1","slug":"shop","url":"https://shop.example"}'
        headers:
            Content-Type:
                - application/json
            Date:
                - Tue, 29 Dec 2026 10:32:11 GMT
            X-Ratelimit-Bucket:
                - user
            X-Ratelimit-Limit:
                - "600"
            X-Ratelimit-Remaining:
                - "599"
        status: ""
        code: 201
        duration: 0s
    - id: 1
      request:
        proto: ""
        proto_major: 0
        proto_minor: 0
        content_length: 0
        host: ""
        body: '{"url":null}'
        url: http://127.0.0.1:44617/demo/records/rec_1
        method: PATCH
      response:
        proto: HTTP/1.1
        proto_major: 1
        proto_minor: 1
        content_length: 39
        body: '{"id":"rec_1","slug":"shop","url":null}'
        headers:
            Content-Type:
                - application/json
            Date:
                - Tue, 29 Dec 2026 10:32:11 GMT
            X-Ratelimit-Bucket:
                - user
            X-Ratelimit-Limit:
                - "600"
            X-Ratelimit-Remaining:
                - "598"
        status: ""
        code: 200
        duration: 0s

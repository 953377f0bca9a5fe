openapi: 3.1.0
info:
  title: keytune
  description: 'Post what a person typed to their session, ask for a run, follow it,
    and download the tuned model.


    A route needs `Authorization: Bearer TOKEN` unless it says otherwise. **The owner''s
    token** opens everything. It is `KEYTUNE_TOKEN`, or else in the file `token` that
    `keytune serve` names when it starts. **A session''s token** opens that session
    alone, and is the one for an app to hold. It is shown once: in the answer to `POST
    /v1/sessions`, or to `POST /v1/pair` with a code from `keytune pair`.


    Errors are RFC 9457 problem documents, whose `detail` names the cause.

    '
  version: 0.2.0
paths:
  /health:
    get:
      tags:
      - service
      summary: Health
      operationId: health
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                additionalProperties:
                  type: string
                type: object
                title: Response Health
        default:
          description: Any other fault.
          content: &id001
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/pair:
    post:
      tags:
      - pairing
      summary: Pair
      description: Exchange a code for a session and its token.
      operationId: pair
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PairRequest'
        required: true
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NewSession'
        '403':
          description: The code is wrong, used or too old.
          content: *id001
        '413':
          description: The body is too large.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/downloads/{link}:
    get:
      tags:
      - downloads
      summary: Download By Link
      operationId: download_by_link
      parameters:
      - name: link
        in: path
        required: true
        schema:
          type: string
          title: Link
      - name: If-None-Match
        in: header
        required: false
        schema:
          type: string
          default: ''
          title: If-None-Match
      responses:
        '200':
          description: The file.
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
        '206':
          description: The `Range` asked for.
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
            multipart/byteranges: {}
        '304':
          description: The ETag, which is the file's SHA-256, is among those known.
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '409':
          description: The stored file no longer matches its digest.
          content: *id001
        '416':
          description: The `Range` is outside the file.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/models:
    get:
      tags:
      - models
      summary: List Models
      description: The starters, the owner's models, and the caller's own.
      operationId: list_models
      security:
      - HTTPBearer: []
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/StoredModel'
                title: Response List Models
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
    post:
      tags:
      - models
      summary: Upload Model
      description: 'A GGUF as raw bytes. One sent with a session''s token is private
        to that session.


        The same bytes are stored once: sending them again gives the same model.'
      operationId: upload_model
      security:
      - HTTPBearer: []
      parameters:
      - name: name
        in: query
        required: false
        schema:
          type: string
          maxLength: 255
          description: The file's, to tell uploads apart by.
          default: ''
          title: Name
        description: The file's, to tell uploads apart by.
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/StoredModel'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '409':
          description: A quota is full.
          content: *id001
        '413':
          description: The body is too large.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '429':
          description: This token is uploading another model.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema:
              type: string
              format: binary
  /v1/models/{model_id}:
    get:
      tags:
      - models
      summary: Get Model
      operationId: get_model
      security:
      - HTTPBearer: []
      parameters:
      - name: model_id
        in: path
        required: true
        schema:
          type: string
          title: Model Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/StoredModel'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
    delete:
      tags:
      - models
      summary: Delete Model
      operationId: delete_model
      security:
      - HTTPBearer: []
      parameters:
      - name: model_id
        in: path
        required: true
        schema:
          type: string
          title: Model Id
      responses:
        '204':
          description: Successful Response
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '403':
          description: A shared model needs the owner's token.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '409':
          description: A session uses it.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions:
    get:
      tags:
      - sessions
      summary: List Sessions
      operationId: list_sessions
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                items:
                  $ref: '#/components/schemas/Session'
                type: array
                title: Response List Sessions
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '403':
          description: It needs the owner's token.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
      security:
      - HTTPBearer: []
      x-owner-only: true
      description: Needs the owner's token.
    post:
      tags:
      - sessions
      summary: Create Session
      description: Needs the owner's token. A session holds one person's examples,
        words and versions. The answer has its token.
      operationId: create_session
      requestBody:
        content:
          application/json:
            schema:
              anyOf:
              - $ref: '#/components/schemas/SessionRequest'
              - type: 'null'
              title: Body
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NewSession'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '403':
          description: It needs the owner's token.
          content: *id001
        '409':
          description: There are as many sessions as may be.
          content: *id001
        '413':
          description: The body is too large.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
      security:
      - HTTPBearer: []
      x-owner-only: true
  /v1/sessions/{session_id}:
    get:
      tags:
      - sessions
      summary: Get Session
      operationId: get_session
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
    patch:
      tags:
      - sessions
      summary: Change Session
      description: A new base is served until the next run. The examples, imports,
        words and old versions stay.
      operationId: change_session
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SessionChange'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '409':
          description: A run is pending.
          content: *id001
        '413':
          description: The body is too large.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
    delete:
      tags:
      - sessions
      summary: Delete Session
      description: Stop its run, and delete its text, words, versions and private
        models.
      operationId: delete_session
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      responses:
        '204':
          description: Successful Response
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/clear:
    post:
      tags:
      - sessions
      summary: Clear Session
      description: Delete all that deleting the session would, but keep its id, its
        token and its `keep_days`.
      operationId: clear_session
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/invitations:
    post:
      tags:
      - pairing
      summary: Invite
      description: Needs the owner's token. A single-use code, with all else that
        a phone needs to reach the server.
      operationId: invite
      requestBody:
        content:
          application/json:
            schema:
              anyOf:
              - $ref: '#/components/schemas/InvitationRequest'
              - type: 'null'
              title: Body
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Invitation'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '403':
          description: It needs the owner's token.
          content: *id001
        '413':
          description: The body is too large.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
      security:
      - HTTPBearer: []
      x-owner-only: true
  /v1/sessions/{session_id}/revoke:
    post:
      tags:
      - pairing
      summary: Revoke
      description: Needs the owner's token. End the session's token, links and websockets.
        Its text and versions stay, for pairing again.
      operationId: revoke
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '403':
          description: It needs the owner's token.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
      x-owner-only: true
  /v1/sessions/{session_id}/examples:
    post:
      tags:
      - examples
      summary: Add Examples
      description: Answers once the examples are on disk. With ids, sending a batch
        again is safe.
      operationId: add_examples
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      - name: keep_secrets
        in: query
        required: false
        schema:
          type: boolean
          description: Store what looks like a secret, unless it is forgotten.
          default: false
          title: Keep Secrets
        description: Store what looks like a secret, unless it is forgotten.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ExampleBatch'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Receipt'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '409':
          description: A quota is full.
          content: *id001
        '413':
          description: The body is too large.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
    get:
      tags:
      - examples
      summary: List Examples
      description: What is stored, from the last to arrive backwards.
      operationId: list_examples
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      - name: q
        in: query
        required: false
        schema:
          type: string
          maxLength: 1000
          description: Only those that hold it, in any case.
          default: ''
          title: Q
        description: Only those that hold it, in any case.
      - name: before
        in: query
        required: false
        schema:
          type: integer
          maximum: 9007199254740991
          minimum: 1
          description: A page's `next`.
          default: 9007199254740991
          title: Before
        description: A page's `next`.
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 200
          minimum: 1
          default: 50
          title: Limit
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ExamplePage'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
    delete:
      tags:
      - examples
      summary: Delete Examples
      description: 'By each example''s time, or else by when it arrived. They go for
        good, as a single one does.


        **With neither `from` nor `to`, it deletes every example of the session.**
        Those can be stored again.'
      operationId: delete_examples
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      - name: from
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          description: Included. ISO 8601 or Unix time.
          title: From
        description: Included. ISO 8601 or Unix time.
      - name: to
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          description: Not included.
          title: To
        description: Not included.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Deleted'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/examples/{number}:
    delete:
      tags:
      - examples
      summary: Delete Example
      description: 'For good: no later import brings it back, nor a post with its
        id.'
      operationId: delete_example
      security:
      - HTTPBearer: []
      parameters:
      - name: number
        in: path
        required: true
        schema:
          type: integer
          maximum: 9007199254740991
          minimum: 1
          title: Number
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Deleted'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/imports:
    post:
      tags:
      - examples
      summary: Import File
      description: A file as raw bytes. Importing it again, or a longer export of
        the same chat, adds only what is new.
      operationId: import_file
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      - name: name
        in: query
        required: false
        schema:
          type: string
          maxLength: 255
          description: The file's, as a hint to its format.
          default: ''
          title: Name
        description: The file's, as a hint to its format.
      - name: dry_run
        in: query
        required: false
        schema:
          type: boolean
          description: Answer as usual, but store nothing.
          default: false
          title: Dry Run
        description: Answer as usual, but store nothing.
      - name: preview
        in: query
        required: false
        schema:
          type: boolean
          description: Quote some of what is used and left out.
          default: false
          title: Preview
        description: Quote some of what is used and left out.
      - name: keep_secrets
        in: query
        required: false
        schema:
          type: boolean
          description: Store what looks like a secret, unless it is forgotten.
          default: false
          title: Keep Secrets
        description: Store what looks like a secret, unless it is forgotten.
      - name: prompt_field
        in: query
        required: false
        schema:
          anyOf:
          - type: array
            items:
              type: string
            maxItems: 16
          - type: 'null'
          description: A data set's column of prompts. Several are joined.
          title: Prompt Field
        description: A data set's column of prompts. Several are joined.
      - name: answer_field
        in: query
        required: false
        schema:
          type: string
          maxLength: 255
          description: A data set's column of answers.
          default: ''
          title: Answer Field
        description: A data set's column of answers.
      - name: sender
        in: query
        required: false
        schema:
          type: string
          description: Whose messages to take, or `NAME in FILE` for one file. It
            may be repeated.
          default: ''
          title: Sender
        description: Whose messages to take, or `NAME in FILE` for one file. It may
          be repeated.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ImportReceipt'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '409':
          description: A quota is full.
          content: *id001
        '413':
          description: The body is too large.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema:
              type: string
              format: binary
    get:
      tags:
      - examples
      summary: List Imports
      description: The newest first. An import is listed for as long as any example
        that it holds is stored.
      operationId: list_imports
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Import'
                title: Response List Imports
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/imports/{import_id}:
    delete:
      tags:
      - examples
      summary: Undo Import
      description: Delete the examples that it added, but for those that a later import
        holds too.
      operationId: undo_import
      security:
      - HTTPBearer: []
      parameters:
      - name: import_id
        in: path
        required: true
        schema:
          type: string
          title: Import Id
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Deleted'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/forget:
    post:
      tags:
      - examples
      summary: Forget
      description: 'Delete the examples that hold the phrase, in any letter case,
        and leave it out from now on.


        **Every version that can have learned it is deleted** too, and a rebuild is
        queued. If nothing is known

        to have held the phrase, no version is deleted, and `versions_may_know` lists
        those that are in doubt.


        A blocked word stays in `block`. Block those of `base_suggests` first, so
        that the rebuild blocks them.'
      operationId: forget
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      - name: dry_run
        in: query
        required: false
        schema:
          type: boolean
          description: Say what would go, and change nothing.
          default: false
          title: Dry Run
        description: Say what would go, and change nothing.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ForgetRequest'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Forgotten'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '413':
          description: The body is too large.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/allow:
    post:
      tags:
      - examples
      summary: Allow
      description: 'Accept a forgotten phrase in later examples again, or the whole
        text of an example that was removed.


        The examples that were deleted come back only if they are sent again.'
      operationId: allow
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AllowRequest'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Allowed'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '413':
          description: The body is too large.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/words:
    get:
      tags:
      - words
      summary: Get Words
      operationId: get_words
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Words'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
    put:
      tags:
      - words
      summary: Put Words
      description: 'Replace all three lists. The answer has what is stored. Only `block`
        takes a forgotten word.


        `predict` leaves a blocked word out at once. The next run applies the lists
        to the model.

        If `teach` or `block` has changed, that run needs no new examples.

        A version that was taught a word which is now on no list `holds_deleted`.'
      operationId: put_words
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WordsRequest'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Words'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '413':
          description: The body is too large.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/words/blacklist:
    get:
      tags:
      - words
      summary: Get Blacklist
      description: 'The blocked words, for FUTO Keyboard''s Word Blacklist. Only that
        stops the app''s own dictionary.


        It matches exactly, so words come in each letter case, and with the endings
        of the examples and the base.'
      operationId: get_blacklist
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Blacklist'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '409':
          description: The stored model is damaged.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/words/dictionary:
    post:
      tags:
      - words
      summary: Add To Dictionary
      description: 'A file as raw bytes: FUTO Keyboard''s settings backup, Gboard''s
        export, or text with an entry a line.


        Of a backup, only the personal dictionary is read.'
      operationId: add_to_dictionary
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      - name: name
        in: query
        required: false
        schema:
          type: string
          maxLength: 255
          description: The file's. In a .csv, commas part words.
          default: ''
          title: Name
        description: The file's. In a .csv, commas part words.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DictionaryReceipt'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '413':
          description: The body is too large.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema:
              type: string
              format: binary
  /v1/sessions/{session_id}/backup:
    post:
      tags:
      - words
      summary: Import Backup
      description: 'FUTO Keyboard''s settings backup, as raw bytes. Its clipboard
        is never read.


        Its personal dictionary and its Word Blacklist join the session''s words,
        and its model becomes the base.

        If it has no model that can be used, the words are taken all the same.'
      operationId: import_backup
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BackupReceipt'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '409':
          description: A quota is full.
          content: *id001
        '413':
          description: The body is too large.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema:
              type: string
              format: binary
  /v1/sessions/{session_id}/versions:
    get:
      tags:
      - versions
      summary: List Versions
      description: Those that are kept, oldest first.
      operationId: list_versions
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Version'
                title: Response List Versions
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/rollback:
    post:
      tags:
      - versions
      summary: Roll Back
      description: Serve that version, and let the next run follow it. The later ones
        stay.
      operationId: roll_back
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Rollback'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '409':
          description: A run is pending, or the version is damaged or has lost its
            base.
          content: *id001
        '413':
          description: The body is too large.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/purge:
    post:
      tags:
      - versions
      summary: Purge
      description: Delete every version that holds deleted text. If the current one
        is among them, the base is served.
      operationId: purge
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Purged'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/versions/{version}:
    delete:
      tags:
      - versions
      summary: Delete Version
      operationId: delete_version
      security:
      - HTTPBearer: []
      parameters:
      - name: version
        in: path
        required: true
        schema:
          type: integer
          maximum: 9007199254740991
          minimum: 1
          title: Version
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      responses:
        '204':
          description: Successful Response
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '409':
          description: It is the current one.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/train:
    post:
      tags:
      - runs
      summary: Train
      description: Queue a run on all the session's examples. With a run pending,
        paused too, the answer is that run.
      operationId: train
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      requestBody:
        content:
          application/json:
            schema:
              anyOf:
              - $ref: '#/components/schemas/RunRequest'
              - type: 'null'
              title: Settings
      responses:
        '202':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '409':
          description: There is nothing to learn, a quota is full, or a stored model
            is damaged.
          content: *id001
        '413':
          description: The body is too large.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '429':
          description: The queue is full.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/runs:
    get:
      tags:
      - runs
      summary: List Runs
      description: The newest first, ended or not.
      operationId: list_runs
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          default: 20
          title: Limit
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Run'
                title: Response List Runs
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/runs/{run_id}:
    get:
      tags:
      - runs
      summary: Get Run
      operationId: get_run
      security:
      - HTTPBearer: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
          title: Run Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/runs/{run_id}/answers:
    get:
      tags:
      - runs
      summary: List Answers
      description: 'After a run on chats, accepted or rejected: up to four held-out
        prompts, answered before and after.


        Deleting any example that the run can have read empties the list.'
      operationId: list_answers
      security:
      - HTTPBearer: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
          title: Run Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/AnswerSample'
                title: Response List Answers
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/runs/{run_id}/cancel:
    post:
      tags:
      - runs
      summary: Cancel Run
      description: A running run stops within a step. One that has ended stays as
        it is.
      operationId: cancel_run
      security:
      - HTTPBearer: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
          title: Run Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/runs/{run_id}/pause:
    post:
      tags:
      - runs
      summary: Pause Run
      description: It stops within a step, frees the worker, and stays paused across
        restarts.
      operationId: pause_run
      security:
      - HTTPBearer: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
          title: Run Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '409':
          description: It has ended.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/runs/{run_id}/resume:
    post:
      tags:
      - runs
      summary: Resume Run
      description: It joins the end of the queue, and goes on from where it stopped.
      operationId: resume_run
      security:
      - HTTPBearer: []
      parameters:
      - name: run_id
        in: path
        required: true
        schema:
          type: string
          title: Run Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '409':
          description: It has ended.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '429':
          description: The queue is full.
          content: *id001
        '507':
          description: The server's disk is full.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/events:
    get:
      tags:
      - events
      summary: List Events
      description: 'The next events, up to 256.


        As a **websocket**, this address sends each of them as a text message, and
        then follows. A browser

        offers the subprotocols `keytune` and `bearer.TOKEN` in place of the header.
        With `changes=true`, it also

        sends `{"type": "changed"}`, without a `seq`, when a request or expiry may
        have changed the session.'
      operationId: list_events
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      - name: after
        in: query
        required: false
        schema:
          type: integer
          maximum: 9007199254740991
          minimum: 0
          description: The last `seq` seen.
          default: 0
          title: After
        description: The last `seq` seen.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                type: array
                items:
                  oneOf:
                  - $ref: '#/components/schemas/StatusEvent'
                  - $ref: '#/components/schemas/StepEvent'
                  - $ref: '#/components/schemas/EvalEvent'
                  - $ref: '#/components/schemas/NoticeEvent'
                  - $ref: '#/components/schemas/DoneEvent'
                  discriminator:
                    propertyName: type
                    mapping:
                      status: '#/components/schemas/StatusEvent'
                      step: '#/components/schemas/StepEvent'
                      eval: '#/components/schemas/EvalEvent'
                      notice: '#/components/schemas/NoticeEvent'
                      done: '#/components/schemas/DoneEvent'
                title: Response List Events
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/model:
    get:
      tags:
      - downloads
      summary: Download Model
      description: The merged GGUF. Version 0 is the base, which is served until a
        run succeeds.
      operationId: download_model
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      - name: version
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            maximum: 9007199254740991
            minimum: 0
          - type: 'null'
          description: By default the current one.
          title: Version
        description: By default the current one.
      - name: If-None-Match
        in: header
        required: false
        schema:
          type: string
          default: ''
          title: If-None-Match
      responses:
        '200':
          description: The file.
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
        '206':
          description: The `Range` asked for.
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
            multipart/byteranges: {}
        '304':
          description: The ETag, which is the file's SHA-256, is among those known.
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '409':
          description: The stored file no longer matches its digest.
          content: *id001
        '416':
          description: The `Range` is outside the file.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/adapter:
    get:
      tags:
      - downloads
      summary: Download Adapter
      description: The adapter alone, as a LoRA that llama.cpp applies to the base.
        After full training it is none.
      operationId: download_adapter
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      - name: version
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            maximum: 9007199254740991
            minimum: 0
          - type: 'null'
          description: By default the current one.
          title: Version
        description: By default the current one.
      - name: If-None-Match
        in: header
        required: false
        schema:
          type: string
          default: ''
          title: If-None-Match
      responses:
        '200':
          description: The file.
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
        '206':
          description: The `Range` asked for.
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
            multipart/byteranges: {}
        '304':
          description: The ETag, which is the file's SHA-256, is among those known.
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '409':
          description: The stored file no longer matches its digest.
          content: *id001
        '416':
          description: The `Range` is outside the file.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/links:
    post:
      tags:
      - downloads
      summary: Make Link
      description: A short-lived address of one file, for a browser, a download manager
        or a phone's camera.
      operationId: make_link
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      requestBody:
        content:
          application/json:
            schema:
              anyOf:
              - $ref: '#/components/schemas/LinkRequest'
              - type: 'null'
              title: Body
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Link'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '409':
          description: The stored file is damaged.
          content: *id001
        '413':
          description: The body is too large.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/predict:
    post:
      tags:
      - suggestions
      summary: Predict
      description: 'The words that the keyboard would offer, best first. It does not
        wait for a run.


        No version offers a word that the session''s `block` list has now.'
      operationId: predict
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Prompt'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Suggestions'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '409':
          description: The stored model is damaged.
          content: *id001
        '413':
          description: The body is too large.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/suggest:
    post:
      tags:
      - suggestions
      summary: Suggest
      description: 'Next words, completions and corrections, and what the space bar
        should do. It does not wait for a run.


        It uses the session''s current version, its word lists and its examples, as
        they are now. The first request

        takes some seconds, and so does the first after the version or a list has
        changed.'
      operationId: suggest
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Keystroke'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SuggestionBar'
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '409':
          description: The stored model is damaged.
          content: *id001
        '413':
          description: The body is too large.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '429':
          description: Too many sessions are waiting for suggestions.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
  /v1/sessions/{session_id}/generate:
    post:
      tags:
      - generation
      summary: Generate
      description: "What a version writes after a text, or answers in a conversation.\
        \ It does not wait for a run.\n\nWith `stream`, each event's data is `{\"\
        piece\": \u2026}`, and the last is `{\"generation\": \u2026}` or\n`{\"problem\"\
        : \u2026}`. Streamed or not, the model stops if the client hangs up."
      operationId: generate
      security:
      - HTTPBearer: []
      parameters:
      - name: session_id
        in: path
        required: true
        schema:
          type: string
          title: Session Id
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GenerateRequest'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Generation'
            text/event-stream:
              schema:
                type: string
        '401':
          description: The token is missing, wrong or revoked.
          content: *id001
        '404':
          description: There is no such thing, or none that this token opens.
          content: *id001
        '409':
          description: The stored model is damaged.
          content: *id001
        '413':
          description: The body is too large.
          content: *id001
        '422':
          description: A value is not acceptable.
          content: *id001
        '429':
          description: Too many texts are waiting to be written.
          content: *id001
        default:
          description: Any other fault.
          content: *id001
components:
  schemas:
    AllowRequest:
      properties:
        phrase:
          type: string
          maxLength: 1000
          minLength: 1
          title: Phrase
          examples:
          - Marisol
      additionalProperties: false
      type: object
      required:
      - phrase
      title: AllowRequest
    Allowed:
      properties:
        was_forgotten:
          type: boolean
          title: Was Forgotten
          description: Whether just this phrase was among the forgotten or removed.
        allowed:
          type: boolean
          title: Allowed
          description: False if a part of it is still forgotten.
      type: object
      required:
      - was_forgotten
      - allowed
      title: Allowed
    AnswerSample:
      properties:
        place:
          type: integer
          title: Place
          description: How many examples were given before it.
        prompt:
          type: string
          title: Prompt
          description: The last message before the answer.
        wanted:
          type: string
          title: Wanted
        before:
          anyOf:
          - type: string
          - type: 'null'
          title: Before
          description: Null if there was no model to compare with.
        after:
          type: string
          title: After
        matches:
          type: boolean
          title: Matches
          description: Whether `after` is the wanted answer, ignoring case and spacing.
      type: object
      required:
      - place
      - prompt
      - wanted
      - before
      - after
      - matches
      title: AnswerSample
      description: One held-out prompt, with two models' answers. It is the person's
        text, so no report has it.
    BackupReceipt:
      properties:
        model:
          anyOf:
          - $ref: '#/components/schemas/StoredModel'
          - type: 'null'
          description: The session's new base. If null, a note says why.
        dictionary:
          $ref: '#/components/schemas/DictionaryReceipt'
        blocked:
          type: integer
          title: Blocked
          description: How many words of its Word Blacklist have joined `block`.
        notes:
          items:
            type: string
          type: array
          title: Notes
          description: 'For the owner: a sentence on each thing that was left out.'
      type: object
      required:
      - model
      - dictionary
      - blocked
      - notes
      title: BackupReceipt
    Blacklist:
      properties:
        words:
          items:
            type: string
          type: array
          title: Words
          description: To enter one by one under Text Prediction, Word Blacklist.
      type: object
      required:
      - words
      title: Blacklist
    Call:
      properties:
        name:
          type: string
          title: Name
        arguments:
          type: string
          title: Arguments
          description: A JSON object, as a string.
      type: object
      required:
      - name
      - arguments
      title: Call
      description: Of a tool.
    Change:
      properties:
        before:
          type: number
          title: Before
          description: Of the model to be replaced; for a general figure, of the base.
        after:
          type: number
          title: After
          description: Of the new model's file, as it was when it was judged.
        low:
          type: number
          title: Low
          description: Where the 95 % interval of after - before starts.
        high:
          type: number
          title: High
          description: Where it ends.
      type: object
      required:
      - before
      - after
      - low
      - high
      title: Change
      description: One figure of two models on the same text.
    Deleted:
      properties:
        deleted:
          type: integer
          title: Deleted
        total:
          type: integer
          title: Total
      type: object
      required:
      - deleted
      - total
      title: Deleted
    DictionaryReceipt:
      properties:
        added:
          type: integer
          title: Added
        repeated:
          type: integer
          title: Repeated
          description: How many were in the dictionary already.
        too_long:
          items:
            type: string
          type: array
          title: Too Long
          description: The start of each one that has over 64 characters.
        private:
          type: integer
          title: Private
          description: How many are forgotten, or look like a secret.
        over_limit:
          type: integer
          title: Over Limit
          description: How many found no room among its 1,000 entries.
      type: object
      required:
      - added
      - repeated
      - too_long
      - private
      - over_limit
      title: DictionaryReceipt
      description: What became of a file's words and phrases.
    DoneEvent:
      properties:
        type:
          type: string
          const: done
          title: Type
          default: done
        status:
          $ref: '#/components/schemas/RunStatus'
          description: How the run ended.
        report:
          anyOf:
          - $ref: '#/components/schemas/Report'
          - type: 'null'
          description: Present when it succeeded or was rejected.
        error:
          anyOf:
          - type: string
          - type: 'null'
          title: Error
          description: Why it failed or was cancelled.
        seq:
          type: integer
          title: Seq
          description: Rises by one with each event of the session.
        run:
          type: string
          title: Run
      type: object
      required:
      - type
      - status
      - report
      - error
      - seq
      - run
      title: DoneEvent
      description: The last event of every run.
    EvalEvent:
      properties:
        type:
          type: string
          const: eval
          title: Type
          default: eval
        step:
          type: integer
          title: Step
          description: The updates made so far.
        loss:
          anyOf:
          - type: number
          - type: 'null'
          title: Loss
          description: Nats a token on held-out examples, if there are any.
        loss_before:
          anyOf:
          - type: number
          - type: 'null'
          title: Loss Before
          description: The base's on them; at the gate, the current model's.
        figures:
          additionalProperties:
            $ref: '#/components/schemas/Change'
          propertyNames:
            $ref: '#/components/schemas/Metric'
          type: object
          title: Figures
          description: At the gate, all its figures. In pretraining, each time, from
            the run's start.
          default: {}
        seq:
          type: integer
          title: Seq
          description: Rises by one with each event of the session.
        run:
          type: string
          title: Run
      type: object
      required:
      - type
      - step
      - loss
      - loss_before
      - figures
      - seq
      - run
      title: EvalEvent
      description: 'Held-out text was measured: by a validation during training, or
        once by the gate.'
    ExampleBatch:
      properties:
        examples:
          items:
            anyOf:
            - type: string
            - $ref: '#/components/schemas/PostedText'
            - $ref: '#/components/schemas/PostedCorrection'
            - $ref: '#/components/schemas/PostedChat'
            - description: Anything else is skipped, with the reason.
          type: array
          maxItems: 100000
          title: Examples
          examples:
          - - see you at the gym
            - id: m1
              text: on my way
              time: '2026-01-31T18:04:05Z'
      type: object
      required:
      - examples
      title: ExampleBatch
    ExamplePage:
      properties:
        examples:
          items:
            $ref: '#/components/schemas/StoredExample'
          type: array
          title: Examples
        next:
          anyOf:
          - type: integer
          - type: 'null'
          title: Next
          description: The `before` of the next page. Null on the last.
      type: object
      required:
      - examples
      - next
      title: ExamplePage
    FileSummary:
      properties:
        name:
          type: string
          title: Name
        format:
          anyOf:
          - type: string
          - type: 'null'
          title: Format
        encoding:
          anyOf:
          - type: string
          - type: 'null'
          title: Encoding
        senders:
          additionalProperties:
            type: integer
          type: object
          title: Senders
        chosen:
          items:
            type: string
          type: array
          title: Chosen
        marks_sent:
          type: boolean
          title: Marks Sent
        used:
          type: integer
          title: Used
        others:
          type: integer
          title: Others
        untyped:
          type: integer
          title: Untyped
        problem:
          anyOf:
          - type: string
          - type: 'null'
          title: Problem
        repeated:
          type: integer
          title: Repeated
          default: 0
        sender_column:
          anyOf:
          - type: string
          - type: 'null'
          title: Sender Column
        other_party:
          anyOf:
          - type: string
          - type: 'null'
          title: Other Party
        unused_fields:
          items:
            type: string
          type: array
          title: Unused Fields
      type: object
      required:
      - name
      - format
      - encoding
      - senders
      - chosen
      - marks_sent
      - used
      - others
      - untyped
      - problem
      title: FileSummary
      description: What became of one file. It holds none of its messages.
    ForgetRequest:
      properties:
        phrase:
          type: string
          maxLength: 1000
          minLength: 1
          title: Phrase
          examples:
          - Marisol
        also:
          items:
            type: string
            maxLength: 1000
            minLength: 1
            examples:
            - Marisol
          type: array
          maxItems: 20
          title: Also
          description: More to forget with it, as from `near`.
          default: []
        purge:
          type: boolean
          title: Purge
          description: Also delete the versions that `versions_may_know` would list.
          default: false
        spare:
          type: boolean
          title: Spare
          description: 'Ignored: sparing is the only behaviour.'
          default: true
          deprecated: true
      additionalProperties: false
      type: object
      required:
      - phrase
      title: ForgetRequest
    Forgotten:
      properties:
        deleted:
          type: integer
          title: Deleted
          description: Examples that held the phrase.
        total:
          type: integer
          title: Total
          description: Examples that remain.
        versions_deleted:
          type: integer
          title: Versions Deleted
        run:
          anyOf:
          - $ref: '#/components/schemas/Run'
          - type: 'null'
          description: The rebuild, if one is queued.
        versions_may_know:
          anyOf:
          - items:
              type: integer
            type: array
          - type: 'null'
          title: Versions May Know
          description: Versions that stay, as no stored text holds the phrase, but
            that may have learned it from text that was deleted earlier. `purge` in
            the request deletes them. Left out if there are none.
        base_may_know:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Base May Know
          description: The base was tuned before, and keeps what it learned then.
            Only a dry run says so when it is false.
        base_suggests:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Base Suggests
          description: 'In a dry run: the phrases that the base knows as words, and
            suggests until they are blocked.'
        stay_blocked:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Stay Blocked
          description: Words of the `block` list that hold it. They stay there, readable,
            until they are taken off.
        words_deleted:
          anyOf:
          - type: integer
          - type: 'null'
          title: Words Deleted
          description: 'In a dry run: entries of `teach` and `dictionary` that hold
            it.'
        sample:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Sample
          description: 'In a dry run: the last few of the examples, each cut short.'
        near:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Near
          description: 'In a dry run: spellings that would stay, with other accents,
            an ending, or one slip.'
      type: object
      required:
      - deleted
      - total
      - versions_deleted
      - run
      title: Forgotten
    GenerateRequest:
      properties:
        max_tokens:
          type: integer
          minimum: 1.0
          title: Max Tokens
          description: The most tokens to write. By default, 128.
          default: 128
        temperature:
          type: number
          maximum: 100.0
          minimum: 0.0
          title: Temperature
          description: 0, the default, takes the likeliest token; 1 samples as predicted.
          default: 0.0
        top_p:
          type: number
          maximum: 1.0
          minimum: 0.0
          title: Top P
          description: Sample only from the likeliest tokens that together have this
            share.
          default: 1.0
        stop:
          anyOf:
          - type: string
            maxLength: 256
            minLength: 1
          - items:
              type: string
              maxLength: 256
              minLength: 1
            type: array
            maxItems: 16
          title: Stop
          description: End the text just before such a string.
          default: []
        seed:
          anyOf:
          - type: integer
            minimum: 0.0
          - type: 'null'
          title: Seed
          description: Makes sampling repeatable.
        prompt:
          anyOf:
          - type: string
            maxLength: 131072
          - type: 'null'
          title: Prompt
          description: A text to go on from.
          examples:
          - see you at
        messages:
          anyOf:
          - items:
              additionalProperties: true
              type: object
            type: array
            maxItems: 500
          - type: 'null'
          title: Messages
          description: A conversation to answer, as OpenAI's API has it.
        tools:
          anyOf:
          - items:
              additionalProperties: true
              type: object
            type: array
            maxItems: 128
          - type: 'null'
          title: Tools
          description: The functions that the answer may call, likewise.
        version:
          anyOf:
          - type: integer
            maximum: 9007199254740991.0
            minimum: 0.0
          - type: 'null'
          title: Version
          description: By default the current one. 0 is the base.
        stream:
          type: boolean
          title: Stream
          description: Answer with server-sent events.
          default: false
      additionalProperties: false
      type: object
      title: GenerateRequest
      description: It has either `prompt` or `messages`.
    Generation:
      properties:
        text:
          type: string
          title: Text
          description: Without the prompt, a stop string or the calls of tools.
        tokens:
          type: integer
          title: Tokens
          description: How many the model wrote.
        prompt_tokens:
          type: integer
          title: Prompt Tokens
        finished:
          type: boolean
          title: Finished
          description: Whether the model ended the text, itself or with a stop string.
        tool_calls:
          items:
            $ref: '#/components/schemas/Call'
          type: array
          title: Tool Calls
          description: The calls that it makes of the conversation's tools.
          default: []
      type: object
      required:
      - text
      - tokens
      - prompt_tokens
      - finished
      title: Generation
    Import:
      properties:
        id:
          type: string
          title: Id
        created:
          type: string
          format: date-time
          title: Created
        name:
          type: string
          title: Name
          description: The file's. Empty if none was given, or it held a forgotten
            phrase.
        format:
          type: string
          title: Format
        senders:
          items:
            type: string
          type: array
          title: Senders
          description: Whose messages were taken.
        examples:
          type: integer
          title: Examples
          description: How many of those that it added are still stored.
        shared:
          type: integer
          title: Shared
          description: How many of these a later import holds too. Taking it back
            leaves them.
          default: 0
        repeated:
          type: integer
          title: Repeated
          description: How many more it holds that an earlier import added. They outlast
            that import.
          default: 0
      type: object
      required:
      - id
      - created
      - name
      - format
      - senders
      - examples
      title: Import
    ImportReceipt:
      properties:
        added:
          type: integer
          title: Added
        total:
          type: integer
          title: Total
        skipped:
          items:
            $ref: '#/components/schemas/Skipped'
          type: array
          title: Skipped
        private:
          additionalProperties:
            type: integer
          type: object
          title: Private
          description: How many of the skipped were private, by kind.
        id:
          anyOf:
          - type: string
          - type: 'null'
          title: Id
          description: The import's, to take it back by. One that adds nothing has
            an id only if it holds another import's examples, and is not that same
            file again.
        senders:
          additionalProperties:
            type: integer
          type: object
          title: Senders
          description: Who wrote in the file, and how many messages each.
        format:
          anyOf:
          - type: string
          - type: 'null'
          title: Format
          description: What the file was read as. Null while a sender must be chosen.
        files:
          items:
            $ref: '#/components/schemas/FileSummary'
          type: array
          title: Files
          description: What became of the file, or of each in a zip file.
          default: []
        languages:
          additionalProperties:
            type: integer
          type: object
          title: Languages
          description: 'With a preview: the added examples by language.'
          default: {}
        unknown_languages:
          items:
            type: string
          type: array
          title: Unknown Languages
          description: Those of `languages` that the session's base lacks.
          default: []
        preview:
          anyOf:
          - $ref: '#/components/schemas/Preview'
          - type: 'null'
          description: If it was asked for, and no sender must be chosen.
      type: object
      required:
      - added
      - total
      - skipped
      - private
      - senders
      - format
      title: ImportReceipt
    Invitation:
      properties:
        urls:
          items:
            type: string
          type: array
          title: Urls
          description: The likeliest to work from another device come first.
        fingerprint:
          anyOf:
          - type: string
          - type: 'null'
          title: Fingerprint
          description: The SHA-256 of its certificate in DER, in hex.
        code:
          type: string
          title: Code
          description: For `POST /v1/pair`, once. Letter case and dashes do not matter.
        expires:
          type: string
          format: date-time
          title: Expires
      type: object
      required:
      - urls
      - fingerprint
      - code
      - expires
      title: Invitation
    InvitationRequest:
      properties:
        keep_days:
          anyOf:
          - type: number
            maximum: 36500.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Keep Days
          description: Delete each example this long after it arrives. Null is never.
        model:
          type: string
          maxLength: 64
          title: Model
          description: A base model's id.
          default: starter-3
        session:
          anyOf:
          - type: string
            maxLength: 64
          - type: 'null'
          title: Session
          description: Pair with this session, not a new one.
        page:
          type: boolean
          title: Page
          description: 'Pair with the page''s session: open `/#code=CODE` in a browser.'
          default: false
      additionalProperties: false
      type: object
      title: InvitationRequest
    Keystroke:
      properties:
        context:
          type: string
          maxLength: 10000
          title: Context
          description: The text before the word.
          examples:
          - see you at
        typed:
          anyOf:
          - type: string
            maxLength: 48
          - type: 'null'
          title: Typed
          description: The word so far. Without it, the answer has next words.
          examples:
          - teh
        taps:
          anyOf:
          - items:
              items:
                type: number
                maximum: 1.0
                minimum: 0.0
              type: array
              maxItems: 2
              minItems: 2
            type: array
            maxItems: 64
          - type: 'null'
          title: Taps
          description: An [x, y] for each typed character, from 0 to 1 and from the
            top left.
        count:
          type: integer
          maximum: 20.0
          minimum: 1.0
          title: Count
          description: The most suggestions to give.
          default: 3
      additionalProperties: false
      type: object
      required:
      - context
      title: Keystroke
    Link:
      properties:
        url:
          type: string
          title: Url
          description: Needs no header.
        phone_url:
          anyOf:
          - type: string
          - type: 'null'
          title: Phone Url
          description: The same for another device. Null if the server knows no address
            but loopback.
        qr:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Qr
          description: The rows of its QR code, 1 for dark, without the margin.
        expires:
          type: string
          format: date-time
          title: Expires
      type: object
      required:
      - url
      - phone_url
      - qr
      - expires
      title: Link
    LinkRequest:
      properties:
        file:
          type: string
          enum:
          - model
          - adapter
          title: File
          default: model
        version:
          anyOf:
          - type: integer
            maximum: 9007199254740991.0
            minimum: 0.0
          - type: 'null'
          title: Version
          description: By default the one that is current now.
      additionalProperties: false
      type: object
      title: LinkRequest
    Metric:
      type: string
      enum:
      - exact_match
      - chrf
      - valid_json
      - preferred
      - bar_keystrokes_saved
      - keystrokes_saved
      - no_model_keystrokes_saved
      - autocorrect
      - replaced
      - top3
      - top1
      - loss
      - dictionary_keystrokes_saved
      - dictionary_autocorrect
      - general_autocorrect
      - general_replaced
      - general_kept
      - general_loss
      title: Metric
      description: 'In the order in which they are shown: first what a person feels.'
    NewSession:
      properties:
        id:
          type: string
          title: Id
        created:
          type: string
          format: date-time
          title: Created
        model:
          type: string
          title: Model
          description: The base model's id.
        example_count:
          type: integer
          title: Example Count
        new_examples:
          type: integer
          title: New Examples
          description: Examples that the current version has not been through, but
            for those whose `locale` its base lacks.
        active_run:
          anyOf:
          - type: string
          - type: 'null'
          title: Active Run
          description: The id of the run that is queued, running or paused.
        current_version:
          type: integer
          title: Current Version
          description: 0 is the base.
        bytes_used:
          type: integer
          title: Bytes Used
          description: Its text, versions and private models.
        keep_days:
          anyOf:
          - type: number
          - type: 'null'
          title: Keep Days
          description: For how long an example is kept after it arrives.
        revoked:
          type: boolean
          title: Revoked
          description: No token opens it but the owner's, until it is paired again.
        words_pending:
          type: boolean
          title: Words Pending
          description: Whether the words to teach or to block are not those of the
            current version.
          default: false
        forgotten_phrases:
          type: integer
          title: Forgotten Phrases
          description: How many phrases it leaves out.
          default: 0
        next_displaced:
          items:
            type: integer
          type: array
          title: Next Displaced
          description: The versions that one more would delete to make room.
          default: []
        holds_deleted:
          type: boolean
          title: Holds Deleted
          description: Whether the current version had examples or taught words that
            are now deleted. The next run then starts from the base, however few `new_examples`
            there are.
          default: false
        token:
          type: string
          title: Token
          description: Opens this session alone. It is shown only once.
      type: object
      required:
      - id
      - created
      - model
      - example_count
      - new_examples
      - active_run
      - current_version
      - bytes_used
      - keep_days
      - revoked
      - token
      title: NewSession
    NoticeEvent:
      properties:
        type:
          type: string
          const: notice
          title: Type
          default: notice
        message:
          type: string
          title: Message
          description: What happened. The report's `notes` repeat the first two.
        seq:
          type: integer
          title: Seq
          description: Rises by one with each event of the session.
        run:
          type: string
          title: Run
      type: object
      required:
      - type
      - message
      - seq
      - run
      title: NoticeEvent
      description: The CPU stands in for a GPU, the run starts again, memory is short,
        or stored examples are withheld.
    PairRequest:
      properties:
        code:
          type: string
          maxLength: 64
          title: Code
          examples:
          - 7M2K-Q0VD-X4HB-9RTC
      additionalProperties: false
      type: object
      required:
      - code
      title: PairRequest
    Phase:
      type: string
      enum:
      - waiting
      - reading
      - preparing
      - resuming
      - training
      - merging
      - judging
      title: Phase
    PostedChat:
      properties:
        id:
          anyOf:
          - type: string
            maxLength: 256
            minLength: 1
          - type: 'null'
          title: Id
          description: A repeated id is ignored.
        time:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Time
          description: ISO 8601 or Unix time. Without a zone, UTC.
        locale:
          anyOf:
          - type: string
            maxLength: 64
          - type: 'null'
          title: Locale
        messages:
          items:
            $ref: '#/components/schemas/PostedTurn'
          type: array
          title: Messages
          description: Up to 500, with 100,000 characters in all.
        tools:
          anyOf:
          - items:
              additionalProperties: true
              type: object
            type: array
          - type: 'null'
          title: Tools
          description: As in OpenAI's API.
      type: object
      required:
      - messages
      title: PostedChat
      description: For a session whose model is no keyboard's. The other forms that
        a file may have are taken too.
    PostedCorrection:
      properties:
        id:
          anyOf:
          - type: string
            maxLength: 256
            minLength: 1
          - type: 'null'
          title: Id
          description: A repeated id is ignored.
        time:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Time
          description: ISO 8601 or Unix time. Without a zone, UTC.
        locale:
          anyOf:
          - type: string
            maxLength: 64
          - type: 'null'
          title: Locale
        context:
          type: string
          maxLength: 10000
          title: Context
          description: The text before the word.
        typed:
          type: string
          maxLength: 64
          title: Typed
          description: Empty if the word was only picked.
        committed:
          type: string
          maxLength: 64
          minLength: 1
          title: Committed
          description: The word to learn.
        taps:
          anyOf:
          - items:
              prefixItems:
              - type: number
                maximum: 1.0
                minimum: 0.0
              - type: number
                maximum: 1.0
                minimum: 0.0
              type: array
              maxItems: 2
              minItems: 2
            type: array
            maxItems: 64
          - type: 'null'
          title: Taps
          description: An [x, y] for each typed letter, from the top left.
        importance:
          type: integer
          maximum: 3.0
          minimum: -1.0
          title: Importance
          description: -1 typed as it is, 0 corrected automatically, 1 picked, 3 insisted
            on.
          default: 0
      type: object
      required:
      - context
      - typed
      - committed
      title: PostedCorrection
    PostedText:
      properties:
        id:
          anyOf:
          - type: string
            maxLength: 256
            minLength: 1
          - type: 'null'
          title: Id
          description: A repeated id is ignored.
        time:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Time
          description: ISO 8601 or Unix time. Without a zone, UTC.
        locale:
          anyOf:
          - type: string
            maxLength: 64
          - type: 'null'
          title: Locale
        text:
          type: string
          maxLength: 100000
          minLength: 1
          title: Text
      type: object
      required:
      - text
      title: PostedText
    PostedTurn:
      properties:
        role:
          type: string
          enum:
          - system
          - user
          - assistant
          - tool
          title: Role
        content:
          anyOf:
          - type: string
          - type: 'null'
          title: Content
        tool_calls:
          anyOf:
          - items:
              additionalProperties: true
              type: object
            type: array
          - type: 'null'
          title: Tool Calls
          description: As in OpenAI's API.
        tool_call_id:
          anyOf:
          - type: string
          - type: 'null'
          title: Tool Call Id
          description: Of the call that a tool's result answers.
        reasoning_content:
          anyOf:
          - type: string
          - type: 'null'
          title: Reasoning Content
        weight:
          type: integer
          maximum: 1.0
          minimum: 0.0
          title: Weight
          description: With 0, an answer is only context.
          default: 1
      type: object
      required:
      - role
      - content
      title: PostedTurn
    Preview:
      properties:
        used:
          items:
            type: string
          type: array
          title: Used
          description: The first 20 examples that are added.
        private:
          items:
            $ref: '#/components/schemas/Withheld'
          type: array
          title: Private
          description: The first 100 that are left out as private.
        repeated:
          type: integer
          title: Repeated
          description: How many are stored already.
        removed:
          type: integer
          title: Removed
          description: How many were deleted for good, and stay out.
          default: 0
      type: object
      required:
      - used
      - private
      - repeated
      title: Preview
      description: Some of the file's own text, for its owner to check. A long example
        is cut short.
    Prompt:
      properties:
        context:
          type: string
          maxLength: 10000
          title: Context
          description: The text before the word.
          examples:
          - see you at
        typed:
          anyOf:
          - type: string
            maxLength: 64
          - type: 'null'
          title: Typed
          description: The word so far. Without any of the letters a to z, the model
            has no suggestion.
          examples:
          - teh
        taps:
          anyOf:
          - items:
              items:
                type: number
                maximum: 1.0
                minimum: 0.0
              type: array
              maxItems: 2
              minItems: 2
            type: array
            maxItems: 64
          - type: 'null'
          title: Taps
          description: An [x, y] for each typed character, from 0 to 1 and from the
            top left.
        dictionary:
          items:
            type: string
            maxLength: 65
          type: array
          maxItems: 1000
          title: Dictionary
          description: The personal dictionary. It goes before the prompt, and the
            space bar leaves its words.
          default: []
        distinct:
          type: boolean
          title: Distinct
          description: Search further than FUTO Keyboard, for three different words.
            One is the typed.
          default: false
        version:
          anyOf:
          - type: integer
            maximum: 9007199254740991.0
            minimum: 0.0
          - type: 'null'
          title: Version
          description: By default the current one.
      additionalProperties: false
      type: object
      required:
      - context
      title: Prompt
    Purged:
      properties:
        versions:
          items:
            type: integer
          type: array
          title: Versions
          description: Those that were deleted.
        current_version:
          type: integer
          title: Current Version
      type: object
      required:
      - versions
      - current_version
      title: Purged
    Receipt:
      properties:
        added:
          type: integer
          title: Added
        total:
          type: integer
          title: Total
        skipped:
          items:
            $ref: '#/components/schemas/Skipped'
          type: array
          title: Skipped
        private:
          additionalProperties:
            type: integer
          type: object
          title: Private
          description: How many of the skipped were private, by kind.
      type: object
      required:
      - added
      - total
      - skipped
      - private
      title: Receipt
    Record:
      properties:
        job:
          type: string
          enum:
          - tune
          - pretrain
          title: Job
        settings:
          additionalProperties:
            anyOf:
            - type: boolean
            - type: integer
            - type: number
            - type: string
            - items:
                type: string
              type: array
          type: object
          title: Settings
        steps:
          type: integer
          title: Steps
        seconds:
          type: number
          title: Seconds
          description: Over all the times that it was stopped and went on.
        final_loss:
          anyOf:
          - type: number
          - type: 'null'
          title: Final Loss
        tokens_per_s:
          anyOf:
          - type: number
          - type: 'null'
          title: Tokens Per S
        device:
          type: string
          title: Device
        verdict:
          type: string
          enum:
          - better
          - harmless
          - unjudged
          title: Verdict
          description: Whether held-out text showed a gain, only no harm, or neither.
        reason:
          type: string
          title: Reason
        figures:
          additionalProperties:
            $ref: '#/components/schemas/Change'
          propertyNames:
            $ref: '#/components/schemas/Metric'
          type: object
          title: Figures
        word_lists:
          type: string
          pattern: ^([0-9a-f]{32}:[0-9a-f]{32})?$
          title: Word Lists
          description: A salted digest of the lists of words to teach and to block,
            if any were applied.
          default: ''
      type: object
      required:
      - job
      - settings
      - steps
      - seconds
      - final_loss
      - tokens_per_s
      - device
      - verdict
      - reason
      - figures
      title: Record
      description: The last run on a model. It holds none of the text.
    Report:
      properties:
        accepted:
          type: boolean
          title: Accepted
          description: Whether the model was written.
        reason:
          type: string
          title: Reason
          description: Why, or why not.
        held_out:
          type: integer
          title: Held Out
          description: Examples that it was judged on, and had not seen by then.
        figures:
          additionalProperties:
            $ref: '#/components/schemas/Change'
          propertyNames:
            $ref: '#/components/schemas/Metric'
          type: object
          title: Figures
          description: Each figure that could be measured.
        trial_figures:
          type: boolean
          title: Trial Figures
          description: Whether the figures on the held-out examples are a trial model's.
            The written one then learned those examples too, so only the general figures
            are its own.
          default: false
        against:
          anyOf:
          - type: string
            enum:
            - base
            - previous
          - type: 'null'
          title: Against
          description: The model to be replaced, which is a figure's `before`. Null
            in older reports.
        words_only:
          type: boolean
          title: Words Only
          description: Whether it only applied new lists of words to the last adapter.
            The general figures are then against the model to be replaced too.
          default: false
        examples:
          type: integer
          title: Examples
          description: Examples used.
        examples_learned:
          anyOf:
          - type: integer
          - type: 'null'
          title: Examples Learned
          description: How many of them the written model has been through.
        skipped:
          type: integer
          title: Skipped
          description: Examples that are blank, or in a language that the model lacks.
        left_out:
          additionalProperties:
            type: integer
          type: object
          title: Left Out
          description: Examples with a secret, or with a forgotten or blocked phrase,
            by kind.
        languages:
          additionalProperties:
            type: integer
          type: object
          title: Languages
          description: Examples by the code of their language, those skipped without
            a `locale` included.
          default: {}
        new_words:
          type: integer
          title: New Words
          description: Words of the person's own that were taught on purpose.
        tokens:
          type: integer
          title: Tokens
          description: Tokens in the examples used.
        steps:
          type: integer
          title: Steps
          description: Updates made.
        first_loss:
          anyOf:
          - type: number
          - type: 'null'
          title: First Loss
          description: Training loss at the first step, before any update.
        last_loss:
          anyOf:
          - type: number
          - type: 'null'
          title: Last Loss
          description: Mean training loss over the last tenth of the steps.
        tokens_per_s:
          anyOf:
          - type: number
          - type: 'null'
          title: Tokens Per S
          description: Target tokens a second, over all steps.
        seconds:
          type: number
          title: Seconds
          description: The whole job, reading and judging included, pauses not.
        finetuning_count:
          type: integer
          title: Finetuning Count
          description: How often the model now in use has been tuned.
        history_line:
          anyOf:
          - type: string
          - type: 'null'
          title: History Line
          description: The line added to the written model's history.
        kernels:
          type: string
          title: Kernels
          description: The build of keytune's operations that ran. portable is several
            times slower.
          default: portable
        device:
          type: string
          title: Device
          description: What made the steps. After a GPU's failure, both devices.
          default: CPU
        keyboard_problems:
          items:
            type: string
          type: array
          title: Keyboard Problems
          description: Why FUTO Keyboard would fail on the written model.
        settings:
          additionalProperties:
            anyOf:
            - type: boolean
            - type: integer
            - type: number
            - type: string
            - items:
                type: string
              type: array
          type: object
          title: Settings
          description: The options as they were resolved.
        continued:
          type: boolean
          title: Continued
          description: Whether it went on from the last run's adapter.
          default: false
        cut_short:
          type: boolean
          title: Cut Short
          description: Whether its time budget left some training undone.
          default: false
        stopped:
          anyOf:
          - type: string
            enum:
            - target_loss
            - plateau
          - type: 'null'
          title: Stopped
          description: 'What ended the training early: `target_loss` or `plateau`.'
        notes:
          items:
            type: string
          type: array
          title: Notes
          description: What else its owner should know of the run or the model.
          default: []
        learned:
          anyOf:
          - prefixItems:
            - type: integer
            - type: integer
            type: array
            maxItems: 2
            minItems: 2
          - type: 'null'
          title: Learned
          description: 'The examples that the written model has been through: from,
            and up to. They are counted from 0, in the order they came.'
        unlearned:
          items:
            prefixItems:
            - type: integer
            - type: integer
            type: array
            maxItems: 2
            minItems: 2
          type: array
          title: Unlearned
          description: Any stretches inside `learned` that it has not been through,
            counted alike.
          default: []
      type: object
      required:
      - accepted
      - reason
      - held_out
      - figures
      - examples
      - skipped
      - left_out
      - new_words
      - tokens
      - steps
      - first_loss
      - last_loss
      - tokens_per_s
      - seconds
      - finetuning_count
      - history_line
      - keyboard_problems
      - settings
      title: Report
      description: What a finished run did. It holds none of the text.
    Rollback:
      properties:
        version:
          type: integer
          maximum: 9007199254740991.0
          minimum: 0.0
          title: Version
          description: 0 is the base.
          examples:
          - 0
      additionalProperties: false
      type: object
      required:
      - version
      title: Rollback
    Run:
      properties:
        id:
          type: string
          title: Id
        session:
          type: string
          title: Session
        created:
          type: string
          format: date-time
          title: Created
        settings:
          $ref: '#/components/schemas/Settings'
          description: As they were asked for.
        status:
          $ref: '#/components/schemas/RunStatus'
        phase:
          anyOf:
          - $ref: '#/components/schemas/Phase'
          - type: 'null'
          description: Null once it has ended.
        progress:
          type: number
          title: Progress
        eta_s:
          anyOf:
          - type: number
          - type: 'null'
          title: Eta S
          description: Seconds of training left.
        report:
          anyOf:
          - $ref: '#/components/schemas/Report'
          - type: 'null'
        error:
          anyOf:
          - type: string
          - type: 'null'
          title: Error
        after_seq:
          type: integer
          title: After Seq
          description: The `after` that replays its events from the first.
        against:
          anyOf:
          - type: integer
          - type: 'null'
          title: Against
          description: The version that it is judged against; 0 is the base. Null
            if 0.1.0 made it.
        displaced:
          items:
            type: integer
          type: array
          title: Displaced
          description: The versions that were deleted to make room for its own.
          default: []
      type: object
      required:
      - id
      - session
      - created
      - settings
      - status
      - phase
      - progress
      - eta_s
      - report
      - error
      - after_seq
      title: Run
    RunRequest:
      properties:
        preset:
          type: string
          enum:
          - auto
          - classic
          - chat
          title: Preset
          description: auto is keytune's recipe, sized to the text; classic is the
            keyboard's own; chat is for conversations and documents, for which auto
            takes it.
          default: auto
        method:
          type: string
          enum:
          - lora
          - full
          title: Method
          description: 'What is trained: an adapter, or every weight but the embeddings.'
          default: lora
        steps:
          anyOf:
          - type: integer
            maximum: 1000000.0
            minimum: 1.0
          - type: 'null'
          title: Steps
          description: Run exactly this many updates, time allowing.
        epochs:
          anyOf:
          - type: number
            maximum: 1000.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Epochs
          description: Passes over the text, where steps is not given.
        batch:
          anyOf:
          - type: integer
            maximum: 256.0
            minimum: 1.0
          - type: 'null'
          title: Batch
          description: Rows in a batch.
        context:
          anyOf:
          - type: integer
            maximum: 2048.0
            minimum: 8.0
          - type: 'null'
          title: Context
          description: Tokens in a row.
        accumulate:
          anyOf:
          - type: integer
            maximum: 1024.0
            minimum: 1.0
          - type: 'null'
          title: Accumulate
          description: Batches averaged into one update.
        rank:
          anyOf:
          - type: integer
            maximum: 256.0
            minimum: 1.0
          - type: 'null'
          title: Rank
          description: The adapter's rank.
        head_rank:
          anyOf:
          - type: integer
            maximum: 256.0
            minimum: 1.0
          - type: 'null'
          title: Head Rank
          description: Its rank on the output head. Where only rank is given, that.
        alpha:
          anyOf:
          - type: number
            maximum: 1024.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Alpha
          description: The adapter's term is multiplied by alpha / rank.
        targets:
          anyOf:
          - items:
              type: string
              enum:
              - attn_q
              - attn_k
              - attn_v
              - attn_output
              - ffn_gate
              - ffn_up
              - ffn_down
              - output
            type: array
            minItems: 1
          - type: 'null'
          title: Targets
          description: The matrices that are trained; output is the head.
        optimiser:
          anyOf:
          - type: string
            enum:
            - adam
            - adamw
            - muon
          - type: 'null'
          title: Optimiser
          description: muon makes each matrix's update orthogonal, which learns more
            from each token.
        lr:
          anyOf:
          - type: number
            maximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Lr
          description: The peak learning rate. auto lowers its own for a long run.
        warmup:
          anyOf:
          - type: integer
            maximum: 1000000.0
            minimum: 0.0
          - type: 'null'
          title: Warmup
          description: Steps over which the learning rate rises.
        schedule:
          anyOf:
          - type: string
            enum:
            - constant
            - linear
            - cosine
          - type: 'null'
          title: Schedule
          description: How it then falls, to zero at the run's end.
        beta1:
          anyOf:
          - type: number
            maximum: 0.9999
            minimum: 0.0
          - type: 'null'
          title: Beta1
          description: The decay of the gradients' first moment.
        beta2:
          anyOf:
          - type: number
            maximum: 0.99999
            minimum: 0.0
          - type: 'null'
          title: Beta2
          description: The decay of their second moment.
        epsilon:
          anyOf:
          - type: number
            maximum: 1.0
            minimum: 1.0e-20
          - type: 'null'
          title: Epsilon
          description: Added to Adam's denominator.
        half_state:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Half State
          description: Keep the optimiser's moments in bfloat16.
        exact:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Exact
          description: Multiply by float weights as they are, not in int8. Steps take
            over twice as long.
        weight_decay:
          anyOf:
          - type: number
            maximum: 1.0
            minimum: 0.0
          - type: 'null'
          title: Weight Decay
          description: Decoupled weight decay. With adam, it joins the gradient.
        l1:
          anyOf:
          - type: number
            maximum: 1.0
            minimum: 0.0
          - type: 'null'
          title: L1
          description: The L1 penalty's factor, on all that is trained.
        l2:
          anyOf:
          - type: number
            maximum: 1.0
            minimum: 0.0
          - type: 'null'
          title: L2
          description: The L2 penalty's factor, likewise.
        target_loss:
          anyOf:
          - type: number
            maximum: 100.0
            minimum: 0.0
          - type: 'null'
          title: Target Loss
          description: Stop once the last ten steps' mean loss is this low.
        patience:
          anyOf:
          - type: integer
            maximum: 1000000.0
            minimum: 0.0
          - type: 'null'
          title: Patience
          description: Stop once that mean has made no new low for more steps than
            this.
        clip:
          anyOf:
          - type: number
            maximum: 1000.0
            minimum: 0.0
          - type: 'null'
          title: Clip
          description: The limit on the gradient's global norm; 0 for none.
        scale:
          anyOf:
          - type: number
            maximum: 4.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Scale
          description: The model written is base + scale * adapter. With a gate, auto
            chooses it by measuring.
        replay:
          anyOf:
          - type: number
            maximum: 4.0
            minimum: 0.0
          - type: 'null'
          title: Replay
          description: Tokens of the base's own text trained on for each of the person's.
        anchor:
          anyOf:
          - type: number
            maximum: 0.9
            minimum: 0.0
          - type: 'null'
          title: Anchor
          description: 'Distillation: the base''s share in each target. It is less
            in a repeated phrase.'
        beta:
          anyOf:
          - type: number
            maximum: 2.0
            minimum: 0.0
          - type: 'null'
          title: Beta
          description: How near the base DPO holds a model on preference pairs; 0.1
            by default. With 0, it learns the chosen answers alone.
        keep_languages:
          type: boolean
          title: Keep Languages
          description: Train also on text that seems to be in a language which the
            model lacks.
          default: false
        layout:
          type: string
          enum:
          - auto
          - qwerty
          - qwertz
          - azerty
          title: Layout
          description: The keys on which typos are made. auto is the language's usual
            layout.
          default: auto
        seed:
          type: integer
          exclusiveMaximum: 4294967296.0
          minimum: 0.0
          title: Seed
          description: On the CPU, the same seed, text and options give the same weights.
          default: 0
        threads:
          anyOf:
          - type: integer
            maximum: 256.0
            minimum: 1.0
          - type: 'null'
          title: Threads
          description: The most threads to use. By default, the available cores up
            to 8, without a Mac's efficiency cores.
        time_budget:
          anyOf:
          - type: number
            maximum: 10000000.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Time Budget
          description: Seconds for the whole job. It gives the best model that fits
            in them.
        cpu_share:
          anyOf:
          - type: number
            maximum: 1.0
            minimum: 0.01
          - type: 'null'
          title: Cpu Share
          description: The share of its threads' time to use. It rests in between.
        max_memory:
          anyOf:
          - type: string
            pattern: ^\s*(\d*\.?\d+)\s*(\w+)?
          - type: integer
            minimum: 0.0
          - type: 'null'
          title: Max Memory
          description: Such as 500MiB. To stay under it, a run recomputes activations,
            or does not start.
        output_type:
          anyOf:
          - type: string
            enum:
            - f32
            - f16
            - q8_0
            - q6_k
            - q4_k_m
            - q4_k
            - q4_0
          - type: 'null'
          title: Output Type
          description: How the written model's matrices are stored. By default, as
            the base's.
        device:
          type: string
          pattern: ^[\w:.-]{1,32}$
          title: Device
          description: auto, cpu, or a name from `keytune devices`. auto takes a GPU,
            unless it is slower.
          default: auto
        gate:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Gate
          description: Whether held-out text must approve the model.
        max_general_loss:
          anyOf:
          - type: number
            maximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Max General Loss
          description: The share by which the loss on general text may rise. By default
            from 0.03 to 0.05, the more the further the person's text is from it.
            For chats, 0.5, on the base's own answers.
      additionalProperties: false
      type: object
      title: RunRequest
      description: How to train. An option that is left out takes its value from the
        preset.
    RunStatus:
      type: string
      enum:
      - queued
      - running
      - paused
      - succeeded
      - rejected
      - failed
      - cancelled
      title: RunStatus
    Session:
      properties:
        id:
          type: string
          title: Id
        created:
          type: string
          format: date-time
          title: Created
        model:
          type: string
          title: Model
          description: The base model's id.
        example_count:
          type: integer
          title: Example Count
        new_examples:
          type: integer
          title: New Examples
          description: Examples that the current version has not been through, but
            for those whose `locale` its base lacks.
        active_run:
          anyOf:
          - type: string
          - type: 'null'
          title: Active Run
          description: The id of the run that is queued, running or paused.
        current_version:
          type: integer
          title: Current Version
          description: 0 is the base.
        bytes_used:
          type: integer
          title: Bytes Used
          description: Its text, versions and private models.
        keep_days:
          anyOf:
          - type: number
          - type: 'null'
          title: Keep Days
          description: For how long an example is kept after it arrives.
        revoked:
          type: boolean
          title: Revoked
          description: No token opens it but the owner's, until it is paired again.
        words_pending:
          type: boolean
          title: Words Pending
          description: Whether the words to teach or to block are not those of the
            current version.
          default: false
        forgotten_phrases:
          type: integer
          title: Forgotten Phrases
          description: How many phrases it leaves out.
          default: 0
        next_displaced:
          items:
            type: integer
          type: array
          title: Next Displaced
          description: The versions that one more would delete to make room.
          default: []
        holds_deleted:
          type: boolean
          title: Holds Deleted
          description: Whether the current version had examples or taught words that
            are now deleted. The next run then starts from the base, however few `new_examples`
            there are.
          default: false
      type: object
      required:
      - id
      - created
      - model
      - example_count
      - new_examples
      - active_run
      - current_version
      - bytes_used
      - keep_days
      - revoked
      title: Session
    SessionChange:
      properties:
        keep_days:
          anyOf:
          - type: number
            maximum: 36500.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Keep Days
          description: Delete each example this long after it arrives. Null is never.
        model:
          anyOf:
          - type: string
            maxLength: 64
          - type: 'null'
          title: Model
          description: A base model's id.
      additionalProperties: false
      type: object
      title: SessionChange
      description: What is left out stays as it is.
    SessionRequest:
      properties:
        keep_days:
          anyOf:
          - type: number
            maximum: 36500.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Keep Days
          description: Delete each example this long after it arrives. Null is never.
        model:
          type: string
          maxLength: 64
          title: Model
          description: A base model's id.
          default: starter-3
      additionalProperties: false
      type: object
      title: SessionRequest
    Settings:
      properties:
        preset:
          type: string
          enum:
          - auto
          - classic
          - chat
          title: Preset
          description: auto is keytune's recipe, sized to the text; classic is the
            keyboard's own; chat is for conversations and documents, for which auto
            takes it.
          default: auto
        method:
          type: string
          enum:
          - lora
          - full
          title: Method
          description: 'What is trained: an adapter, or every weight but the embeddings.'
          default: lora
        steps:
          anyOf:
          - type: integer
            maximum: 1000000.0
            minimum: 1.0
          - type: 'null'
          title: Steps
          description: Run exactly this many updates, time allowing.
        epochs:
          anyOf:
          - type: number
            maximum: 1000.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Epochs
          description: Passes over the text, where steps is not given.
        batch:
          anyOf:
          - type: integer
            maximum: 256.0
            minimum: 1.0
          - type: 'null'
          title: Batch
          description: Rows in a batch.
        context:
          anyOf:
          - type: integer
            maximum: 2048.0
            minimum: 8.0
          - type: 'null'
          title: Context
          description: Tokens in a row.
        accumulate:
          anyOf:
          - type: integer
            maximum: 1024.0
            minimum: 1.0
          - type: 'null'
          title: Accumulate
          description: Batches averaged into one update.
        rank:
          anyOf:
          - type: integer
            maximum: 256.0
            minimum: 1.0
          - type: 'null'
          title: Rank
          description: The adapter's rank.
        head_rank:
          anyOf:
          - type: integer
            maximum: 256.0
            minimum: 1.0
          - type: 'null'
          title: Head Rank
          description: Its rank on the output head. Where only rank is given, that.
        alpha:
          anyOf:
          - type: number
            maximum: 1024.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Alpha
          description: The adapter's term is multiplied by alpha / rank.
        targets:
          anyOf:
          - items:
              type: string
              enum:
              - attn_q
              - attn_k
              - attn_v
              - attn_output
              - ffn_gate
              - ffn_up
              - ffn_down
              - output
            type: array
            minItems: 1
          - type: 'null'
          title: Targets
          description: The matrices that are trained; output is the head.
        optimiser:
          anyOf:
          - type: string
            enum:
            - adam
            - adamw
            - muon
          - type: 'null'
          title: Optimiser
          description: muon makes each matrix's update orthogonal, which learns more
            from each token.
        lr:
          anyOf:
          - type: number
            maximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Lr
          description: The peak learning rate. auto lowers its own for a long run.
        warmup:
          anyOf:
          - type: integer
            maximum: 1000000.0
            minimum: 0.0
          - type: 'null'
          title: Warmup
          description: Steps over which the learning rate rises.
        schedule:
          anyOf:
          - type: string
            enum:
            - constant
            - linear
            - cosine
          - type: 'null'
          title: Schedule
          description: How it then falls, to zero at the run's end.
        beta1:
          anyOf:
          - type: number
            maximum: 0.9999
            minimum: 0.0
          - type: 'null'
          title: Beta1
          description: The decay of the gradients' first moment.
        beta2:
          anyOf:
          - type: number
            maximum: 0.99999
            minimum: 0.0
          - type: 'null'
          title: Beta2
          description: The decay of their second moment.
        epsilon:
          anyOf:
          - type: number
            maximum: 1.0
            minimum: 1.0e-20
          - type: 'null'
          title: Epsilon
          description: Added to Adam's denominator.
        half_state:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Half State
          description: Keep the optimiser's moments in bfloat16.
        exact:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Exact
          description: Multiply by float weights as they are, not in int8. Steps take
            over twice as long.
        weight_decay:
          anyOf:
          - type: number
            maximum: 1.0
            minimum: 0.0
          - type: 'null'
          title: Weight Decay
          description: Decoupled weight decay. With adam, it joins the gradient.
        l1:
          anyOf:
          - type: number
            maximum: 1.0
            minimum: 0.0
          - type: 'null'
          title: L1
          description: The L1 penalty's factor, on all that is trained.
        l2:
          anyOf:
          - type: number
            maximum: 1.0
            minimum: 0.0
          - type: 'null'
          title: L2
          description: The L2 penalty's factor, likewise.
        target_loss:
          anyOf:
          - type: number
            maximum: 100.0
            minimum: 0.0
          - type: 'null'
          title: Target Loss
          description: Stop once the last ten steps' mean loss is this low.
        patience:
          anyOf:
          - type: integer
            maximum: 1000000.0
            minimum: 0.0
          - type: 'null'
          title: Patience
          description: Stop once that mean has made no new low for more steps than
            this.
        clip:
          anyOf:
          - type: number
            maximum: 1000.0
            minimum: 0.0
          - type: 'null'
          title: Clip
          description: The limit on the gradient's global norm; 0 for none.
        scale:
          anyOf:
          - type: number
            maximum: 4.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Scale
          description: The model written is base + scale * adapter. With a gate, auto
            chooses it by measuring.
        replay:
          anyOf:
          - type: number
            maximum: 4.0
            minimum: 0.0
          - type: 'null'
          title: Replay
          description: Tokens of the base's own text trained on for each of the person's.
        anchor:
          anyOf:
          - type: number
            maximum: 0.9
            minimum: 0.0
          - type: 'null'
          title: Anchor
          description: 'Distillation: the base''s share in each target. It is less
            in a repeated phrase.'
        beta:
          anyOf:
          - type: number
            maximum: 2.0
            minimum: 0.0
          - type: 'null'
          title: Beta
          description: How near the base DPO holds a model on preference pairs; 0.1
            by default. With 0, it learns the chosen answers alone.
        keep_languages:
          type: boolean
          title: Keep Languages
          description: Train also on text that seems to be in a language which the
            model lacks.
          default: false
        layout:
          type: string
          enum:
          - auto
          - qwerty
          - qwertz
          - azerty
          title: Layout
          description: The keys on which typos are made. auto is the language's usual
            layout.
          default: auto
        seed:
          type: integer
          exclusiveMaximum: 4294967296.0
          minimum: 0.0
          title: Seed
          description: On the CPU, the same seed, text and options give the same weights.
          default: 0
        threads:
          anyOf:
          - type: integer
            maximum: 256.0
            minimum: 1.0
          - type: 'null'
          title: Threads
          description: The most threads to use. By default, the available cores up
            to 8, without a Mac's efficiency cores.
        time_budget:
          anyOf:
          - type: number
            maximum: 10000000.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Time Budget
          description: Seconds for the whole job. It gives the best model that fits
            in them.
        cpu_share:
          anyOf:
          - type: number
            maximum: 1.0
            minimum: 0.01
          - type: 'null'
          title: Cpu Share
          description: The share of its threads' time to use. It rests in between.
        max_memory:
          anyOf:
          - type: integer
            minimum: 0.0
          - type: 'null'
          title: Max Memory
          description: Such as 500MiB. To stay under it, a run recomputes activations,
            or does not start.
        output_type:
          anyOf:
          - type: string
            enum:
            - f32
            - f16
            - q8_0
            - q6_k
            - q4_k_m
            - q4_k
            - q4_0
          - type: 'null'
          title: Output Type
          description: How the written model's matrices are stored. By default, as
            the base's.
        device:
          type: string
          pattern: ^[\w:.-]{1,32}$
          title: Device
          description: auto, cpu, or a name from `keytune devices`. auto takes a GPU,
            unless it is slower.
          default: auto
        gate:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Gate
          description: Whether held-out text must approve the model.
        max_general_loss:
          anyOf:
          - type: number
            maximum: 1.0
            exclusiveMinimum: 0.0
          - type: 'null'
          title: Max General Loss
          description: The share by which the loss on general text may rise. By default
            from 0.03 to 0.05, the more the further the person's text is from it.
            For chats, 0.5, on the base's own answers.
      additionalProperties: false
      type: object
      title: Settings
      description: How to train. An option that is left out takes its value from the
        preset.
    Skipped:
      properties:
        index:
          type: integer
          title: Index
        reason:
          type: string
          title: Reason
      type: object
      required:
      - index
      - reason
      title: Skipped
    StatusEvent:
      properties:
        type:
          type: string
          const: status
          title: Type
          default: status
        status:
          $ref: '#/components/schemas/RunStatus'
          description: Where the run stands.
        phase:
          $ref: '#/components/schemas/Phase'
          description: What it is doing.
        share:
          anyOf:
          - type: number
          - type: 'null'
          title: Share
          description: Roughly how much of the phase is done. Null at its start.
        seq:
          type: integer
          title: Seq
          description: Rises by one with each event of the session.
        run:
          type: string
          title: Run
      type: object
      required:
      - type
      - status
      - phase
      - share
      - seq
      - run
      title: StatusEvent
      description: The run entered a phase, or got further in a long one.
    StepEvent:
      properties:
        type:
          type: string
          const: step
          title: Type
          default: step
        step:
          type: integer
          title: Step
          description: Counted from 1.
        steps:
          type: integer
          title: Steps
          description: The most that the run will make; with a time budget, a forecast.
        progress:
          type: number
          title: Progress
          description: From 0 to 1, never falling.
        loss:
          type: number
          title: Loss
          description: Nats a target token, or in DPO a pair, before the update.
        mean_loss:
          anyOf:
          - type: number
          - type: 'null'
          title: Mean Loss
          description: Its mean over the last ten steps.
        l1_loss:
          type: number
          title: L1 Loss
          description: The L1 penalty, which is no part of `loss`.
          default: 0
        l2_loss:
          type: number
          title: L2 Loss
          description: The L2 penalty, likewise.
          default: 0
        grad_norm:
          type: number
          title: Grad Norm
          description: The global norm of the gradient of all three, before clipping.
        lr:
          type: number
          title: Lr
          description: The learning rate used.
        tokens:
          type: integer
          title: Tokens
          description: Target tokens in this step; padding does not count.
        step_ms:
          type: number
          title: Step Ms
          description: The step's wall time, with any rest for `cpu_share`.
        tokens_per_s:
          type: number
          title: Tokens Per S
          description: Target tokens a second in this step.
        eta_s:
          type: number
          title: Eta S
          description: Seconds of training left, at the mean pace so far.
        seq:
          type: integer
          title: Seq
          description: Rises by one with each event of the session.
        run:
          type: string
          title: Run
      type: object
      required:
      - type
      - step
      - steps
      - progress
      - loss
      - mean_loss
      - l1_loss
      - l2_loss
      - grad_norm
      - lr
      - tokens
      - step_ms
      - tokens_per_s
      - eta_s
      - seq
      - run
      title: StepEvent
      description: An update was made.
    StoredExample:
      properties:
        number:
          type: integer
          title: Number
          description: Rises with each example that arrives.
        text:
          type: string
          title: Text
          description: Of a correction, its context and the committed word.
        time:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Time
        locale:
          anyOf:
          - type: string
          - type: 'null'
          title: Locale
        import_id:
          anyOf:
          - type: string
          - type: 'null'
          title: Import Id
      type: object
      required:
      - number
      - text
      - time
      - locale
      - import_id
      title: StoredExample
    StoredModel:
      properties:
        name:
          type: string
          title: Name
        gguf_version:
          type: integer
          title: Gguf Version
        bytes:
          type: integer
          title: Bytes
        parameters:
          type: integer
          title: Parameters
        tensor_types:
          additionalProperties:
            type: integer
          type: object
          title: Tensor Types
        layers:
          type: integer
          title: Layers
        width:
          type: integer
          title: Width
        feed_forward:
          type: integer
          title: Feed Forward
        heads:
          type: integer
          title: Heads
        kv_heads:
          type: integer
          title: Kv Heads
        vocabulary:
          type: integer
          title: Vocabulary
        context:
          type: integer
          title: Context
        tied_output:
          type: boolean
          title: Tied Output
        languages:
          items:
            type: string
          type: array
          title: Languages
        features:
          items:
            type: string
          type: array
          title: Features
        finetuning_count:
          type: integer
          title: Finetuning Count
        history:
          items:
            type: string
          type: array
          title: History
        keyboard_problems:
          items:
            type: string
          type: array
          title: Keyboard Problems
        run:
          anyOf:
          - $ref: '#/components/schemas/Record'
          - type: 'null'
        id:
          type: string
          title: Id
        sha256:
          type: string
          title: Sha256
        session:
          anyOf:
          - type: string
          - type: 'null'
          title: Session
        file_name:
          type: string
          title: File Name
          description: The name that it was uploaded under, if one was given.
          default: ''
        created:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Created
          description: When it was uploaded, if that is known.
        takes_chats:
          type: boolean
          title: Takes Chats
          description: Whether it is no keyboard's model, so that a session on it
            stores chats.
          readOnly: true
      type: object
      required:
      - name
      - gguf_version
      - bytes
      - parameters
      - tensor_types
      - layers
      - width
      - feed_forward
      - heads
      - kv_heads
      - vocabulary
      - context
      - tied_output
      - languages
      - features
      - finetuning_count
      - history
      - keyboard_problems
      - id
      - sha256
      - session
      - takes_chats
      title: StoredModel
    Suggested:
      properties:
        word:
          type: string
          title: Word
        probability:
          type: number
          title: Probability
          description: That it is the word that is meant, whatever its capitals.
        joins:
          type: boolean
          title: Joins
          description: Whether it replaces the context's last word too.
          default: false
      type: object
      required:
      - word
      - probability
      title: Suggested
    Suggestion:
      properties:
        word:
          type: string
          title: Word
        probability:
          type: number
          title: Probability
        autocorrects:
          type: boolean
          title: Autocorrects
          description: Whether the space bar puts it in place of the typed word.
          default: false
      type: object
      required:
      - word
      - probability
      title: Suggestion
    SuggestionBar:
      properties:
        suggestions:
          items:
            $ref: '#/components/schemas/Suggested'
          type: array
          title: Suggestions
          description: The likeliest first.
        autocorrect:
          anyOf:
          - type: string
          - type: 'null'
          title: Autocorrect
          description: What the space bar should put in place of the letters.
        joins:
          type: boolean
          title: Joins
          description: Whether that replaces the context's last word too.
          default: false
      type: object
      required:
      - suggestions
      - autocorrect
      title: SuggestionBar
      description: What a keyboard shows after a keystroke, and what its space bar
        would do.
    Suggestions:
      properties:
        suggestions:
          items:
            $ref: '#/components/schemas/Suggestion'
          type: array
          title: Suggestions
      type: object
      required:
      - suggestions
      title: Suggestions
    ToolCall:
      prefixItems:
      - type: string
        title: Name
      - type: string
        title: Arguments
        default: '{}'
      - type: string
        title: Id
        default: ''
      type: array
      maxItems: 3
      minItems: 1
    Version:
      properties:
        version:
          type: integer
          title: Version
        current:
          type: boolean
          title: Current
        created:
          type: string
          format: date-time
          title: Created
          description: When its run was asked for.
        run:
          type: string
          title: Run
        model:
          type: string
          title: Model
          description: The id of its base.
        sha256:
          type: string
          title: Sha256
        bytes:
          type: integer
          title: Bytes
          description: Its model and adapter.
        report:
          $ref: '#/components/schemas/Report'
        new_words:
          items:
            type: string
          type: array
          title: New Words
          description: Words of the person's own that it was taught. Deleting any
            example empties the list.
        passed_over:
          additionalProperties:
            type: string
          type: object
          title: Passed Over
          description: Likewise, words that the model lacks and that it was not taught,
            each with the reason.
          default: {}
        lists:
          anyOf:
          - $ref: '#/components/schemas/VersionLists'
          - type: 'null'
          description: Null if 0.1.1 made it with lists that have changed.
        against:
          anyOf:
          - type: integer
          - type: 'null'
          title: Against
          description: The version that it is judged against; 0 is the base. Null
            if 0.1.0 made it.
        holds_deleted:
          type: boolean
          title: Holds Deleted
          description: Whether its run had examples or taught words that are now deleted.
          default: false
      type: object
      required:
      - version
      - current
      - created
      - run
      - model
      - sha256
      - bytes
      - report
      - new_words
      title: Version
    VersionLists:
      properties:
        teach:
          items:
            type: string
          type: array
          title: Teach
        block:
          items:
            type: string
          type: array
          title: Block
        still_offered:
          items:
            type: string
          type: array
          title: Still Offered
          description: Those of `block` that its weights offer at times. The app's
            Word Blacklist stops them.
        dropped:
          type: integer
          title: Dropped
          description: How many more it was made with, which have left their list
            since.
      type: object
      required:
      - teach
      - block
      - still_offered
      - dropped
      title: VersionLists
      description: Of the words that are on the session's lists now, those that a
        version was made with.
    Withheld:
      properties:
        text:
          type: string
          title: Text
        kind:
          type: string
          title: Kind
          description: A key of `private`.
      type: object
      required:
      - text
      - kind
      title: Withheld
    Words:
      properties:
        teach:
          items:
            type: string
            maxLength: 65
          type: array
          maxItems: 100
          title: Teach
          description: To offer after their first letters, whether or not an example
            has them.
          default: []
          examples:
          - - Marisol
        block:
          items:
            type: string
            maxLength: 65
          type: array
          maxItems: 500
          title: Block
          description: Never to suggest. A `*` at the end stands for any ending.
          default: []
          examples:
          - - damn*
        dictionary:
          items:
            type: string
            maxLength: 65
          type: array
          maxItems: 1000
          title: Dictionary
          description: The keyboard's personal dictionary. Runs train and judge with
            it before the prompts.
          default: []
          examples:
          - - Oaxaca
      type: object
      title: Words
      description: They are the person's text, so no report or event has them.
    WordsRequest:
      properties:
        teach:
          items:
            type: string
            maxLength: 65
          type: array
          maxItems: 100
          title: Teach
          description: To offer after their first letters, whether or not an example
            has them.
          default: []
          examples:
          - - Marisol
        block:
          items:
            type: string
            maxLength: 65
          type: array
          maxItems: 500
          title: Block
          description: Never to suggest. A `*` at the end stands for any ending.
          default: []
          examples:
          - - damn*
        dictionary:
          items:
            type: string
            maxLength: 65
          type: array
          maxItems: 1000
          title: Dictionary
          description: The keyboard's personal dictionary. Runs train and judge with
            it before the prompts.
          default: []
          examples:
          - - Oaxaca
      additionalProperties: false
      type: object
      title: WordsRequest
      description: A list that is left out is emptied.
    Problem:
      properties:
        type:
          default: about:blank
          description: urn:keytune:quota-full until something is deleted, urn:keytune:try-again
            where waiting will do, and urn:keytune:damaged for a stored file that
            has changed.
          title: Type
          type: string
        title:
          title: Title
          type: string
        status:
          title: Status
          type: integer
        detail:
          title: Detail
          type: string
        senders:
          anyOf:
          - additionalProperties:
              type: integer
            type: object
          - type: 'null'
          default: null
          description: Whom to choose from, when an import needs one.
          title: Senders
      required:
      - title
      - status
      - detail
      title: Problem
      type: object
  securitySchemes:
    HTTPBearer:
      type: http
      scheme: bearer

openapi: 3.1.0
info:
  title: Franka spine, as franka-rig-sim serves it
  version: "1"
  description: No authentication. Units are whole mm, mm/s and mm/s². docs/base-and-spine.md says what is known of the real device.
servers:
  - url: https://127.0.0.13/spine/api
paths:
  /state:
    get:
      summary: The drive's state. None of them means "moving", and none shows whether it has power.
      responses: {"200": {$ref: "#/components/responses/State"}}
  /position-mm:
    get:
      summary: The carriage's height.
      responses:
        "200":
          description: The position.
          content:
            application/json:
              schema: {type: object, required: [position], properties: {position: {type: integer}}}
  /parameters:
    get:
      summary: The range of travel.
      responses:
        "200":
          description: The limits.
          content:
            application/json:
              schema:
                type: object
                required: [user_limits]
                properties:
                  user_limits:
                    type: object
                    properties: {lower_limit_in_mm: {type: integer}, upper_limit_in_mm: {type: integer}}
  /spine:switch-on:
    post:
      summary: Enables moves.
      responses: {"200": {$ref: "#/components/responses/State"}, "424": {$ref: "#/components/responses/Refusal"}}
  /spine:switch-off:
    post:
      summary: Stops any move and disables moves. A fault stays.
      responses: {"200": {$ref: "#/components/responses/State"}}
  /spine:fault-reset:
    post:
      summary: From Fault to SwitchedOff. Changes no other state.
      responses: {"200": {$ref: "#/components/responses/State"}}
  /motion-mm:start:
    post:
      summary: Moves to an absolute position. Answers when the move has ended.
      description: >-
        It gets 424 with the code WrongState unless the drive is SwitchedOn, Busy during another move, and NoPower after
        a cold start or a reboot, until POST /api/spine/power:on in the base's Desk. A stall ends it with Fault.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [position, velocity, acceleration, deceleration]
              properties:
                position: {type: integer, minimum: 0, maximum: 770, description: Within the user limits of /parameters. These are the default ones.}
                velocity: {type: integer, minimum: 1}
                acceleration: {type: integer, minimum: 1}
                deceleration: {type: integer, minimum: 1}
      responses:
        "200":
          description: Why the move ended.
          content:
            application/json:
              schema: {enum: [Finished, QuickStop, SwitchedOff, Fault]}
        "400": {$ref: "#/components/responses/Refusal"}
        "413": {$ref: "#/components/responses/Refusal"}
        "424": {$ref: "#/components/responses/Refusal"}
  /motion:quick-stop:
    post:
      summary: Stops, passing through QuickStopActive to SwitchedOff.
      responses: {"200": {$ref: "#/components/responses/State"}}
components:
  responses:
    State:
      description: The state after the call.
      content:
        application/json:
          schema: {enum: [SwitchedOff, SwitchedOn, QuickStopActive, Fault]}
    Refusal:
      description: Nothing has changed.
      content:
        application/json:
          schema: {type: object, required: [code, message], properties: {code: {type: string}, message: {type: string}}}

apiVersion: v2
name: fityard
description: A self-hosted REST service that trains models.
type: application
version: 0.3.0
appVersion: "0.3.0"

apiVersion: v2
name: ringside
description: A dashboard and what-if planner for Kubernetes clusters of Huawei Ascend NPUs
version: 0.1.0
appVersion: 0.1.0

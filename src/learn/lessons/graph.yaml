title: Apps as a graph
argocd: >-
  It knows neither project waves nor depends-on-app. Between apps it has only the waves of an app-of-apps, and
  RollingSync, and with both, one broken app blocks all the later ones.
scenes:
  - stage: [open waves]
    say: The project platform, with certs and metrics, is a wave ahead of shop. shop needs only certs. metrics will fail.
    predict:
      question: Is shop deployed?
      choices: ["Yes", "No"]
      answer: 2
      because: A wave waits for everything in the waves before it, whether it needs that or not.
    task: Press r and y to sync all the apps, and watch the graph.
    goal: [ended metrics failed, ended shop blocked]
    mistakes:
      - when: [ended shop aborted]
        say: The sync was aborted, so its later steps never ran. What it had written stays.
  - stage: [open edges]
    say: "The same apps, without project waves. shop says depends-on-app: certs. metrics will fail again."
    predict:
      question: Is shop deployed?
      choices: ["Yes", "No"]
      answer: 1
      because: An edge waits only for what it names. A failure stops what depends on it, and nothing else.
    task: Press r and y.
    goal: [ended metrics failed, order +deploy/certs +deploy/shop, ended shop succeeded]
    mistakes:
      - when: [ended shop aborted]
        say: The sync was aborted, so its later steps never ran. What it had written stays.
sources:
  waves: |
    apiVersion: argoproj.io/v1alpha1
    kind: AppProject
    metadata:
      name: platform
      annotations: {argocd.argoproj.io/sync-wave: "-1"}
    ---
    apiVersion: argoproj.io/v1alpha1
    kind: AppProject
    metadata: {name: team}
    ---
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata: {name: certs}
    spec: {project: platform, source: {repoURL: "https://git.example.com/apps.git", path: certs}}
    ---
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata: {name: metrics}
    spec: {project: platform, source: {repoURL: "https://git.example.com/apps.git", path: metrics}}
    ---
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata: {name: shop}
    spec: {project: team, source: {repoURL: "https://git.example.com/apps.git", path: shop}}
  edges: |
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata: {name: certs}
    spec: {project: platform, source: {repoURL: "https://git.example.com/apps.git", path: certs}}
    ---
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata: {name: metrics}
    spec: {project: platform, source: {repoURL: "https://git.example.com/apps.git", path: metrics}}
    ---
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata:
      name: shop
      annotations: {argocd.argoproj.io/depends-on-app: certs}
    spec: {project: team, source: {repoURL: "https://git.example.com/apps.git", path: shop}}
  certs: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: certs}
    spec: {template: {spec: {containers: [{name: main, image: "certs:1"}]}}}
  metrics: |
    apiVersion: batch/v1
    kind: Job
    metadata: {name: metrics}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "metrics:failing"}]}}}
  shop: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: shop}
    spec: {template: {spec: {containers: [{name: main, image: "shop:1"}]}}}

title: Finalizers
terms:
  - term: Finalizer
    means: >-
      An entry in metadata.finalizers. A deleted object stays until a controller has done its cleanup and taken the
      entry off.
  - term: Terminating
    means: Deleted, and still there because of a finalizer.
  - term: Operator
    means: >-
      A controller that you deploy, here as a Deployment. This one makes a real bucket in the cloud for each Bucket
      object, and empties it when that is deleted.
  - term: Custom resource
    means: An object of a kind that Kubernetes does not have by itself, such as a Bucket.
argocd: >-
  It deletes an app from the highest wave down too. Inside one wave it deletes everything at once, where wavedeck waits
  for the custom resources before it deletes a workload.
scenes:
  - stage: [synced backwards, open bare, run 2m]
    say: An operator was in a higher wave than its Bucket, so it was pruned first. The Bucket has a finalizer.
    predict:
      question: What frees the Bucket safely?
      choices: [Waiting, Removing the finalizer, Bringing the operator back]
      answer: 3
      because: Only its controller can do a finalizer's work. Once the operator was back, it emptied the Bucket and let it go.
    task: >-
      Press {terminating} to see what blocks it, and {waves} to come back. Press {edit} to put the operator back in the
      source, then {abort} and y.
    edit: rescue
    goal: [gone bucket/uploads, healthy deploy/operator]
    mistakes:
      - when: [gone bucket/uploads, gone deploy/operator]
        say: The object is gone, but nobody emptied the real bucket. It stays in the cloud, and on the bill.
  - stage: [synced backwards, open backwards]
    say: Now fix the order, so that deleting this app cannot hang.
    predict:
      question: Which waves does a delete go by?
      choices: [Those in the source, Those on the live objects]
      answer: 2
      because: A delete reads the live annotations, so a new wave counts only once it has been synced.
    task: >-
      Select deploy/operator with {up} and {down}, and move it to wave -1 with {earlier}. Sync with {run} and y. Then
      delete the app with {delete-app}, and type shop.
    goal: [order -bucket/uploads -deploy/operator]
    mistakes:
      - when: [terminating bucket/uploads, gone deploy/operator]
        say: The operator went too early. In the cluster it was not in a lower wave than the Bucket.
sources:
  backwards: |
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: settings
      annotations: {argocd.argoproj.io/sync-wave: "2"}
    ---
    apiVersion: storage.example.com/v1
    kind: Bucket
    metadata:
      name: uploads
      finalizers: [storage.example.com/empty]
      annotations: {sim.wavedeck.dev/needs: deployment/operator}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: operator
      annotations: {argocd.argoproj.io/sync-wave: "1"}
    spec: {template: {spec: {containers: [{name: main, image: "operator:1"}]}}}
  bare: |
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: settings
      annotations: {argocd.argoproj.io/sync-wave: "2"}
  rescue: |
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: settings
      annotations: {argocd.argoproj.io/sync-wave: "2"}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: operator
      annotations: {argocd.argoproj.io/sync-wave: "-1"}
    spec: {template: {spec: {containers: [{name: main, image: "operator:1"}]}}}

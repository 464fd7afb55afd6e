# Incidents for the real kubelet. Each is a Deployment named web, unless `kind` says otherwise.
#
#   script     what its container runs, in sh
#   container  more fields of that container; `pod` and `spec` are those of its pod and of the workload
#   objects    what is created before it, and `then` the kubectl commands to run after it; @ is its namespace
#   target     what `why` is asked about
#   code       the cause that it must name; `says` and `lacks` are words that the answer must and must not hold
#   states     the states of the restart cycle in which it must do so
#   heals      it is no problem: it only takes time
#
# `recorded/` holds what the cluster had for each, and the unit tests explain that again. To record anew:
#   WAVEDECK_RECORD=1 tests/with-cluster --node cargo test --test it -- --ignored on_node::incidents

- name: crash
  script: |
    echo starting; sleep 4
    echo 'FATAL: cannot open postgres://shop:hunter2@db/shop: role "shop" does not exist'
    for n in $(seq 60); do echo "    at frame$n (server.js:$n)"; done
    exit 1
  states: [terminated, waiting, running]
  code: crash-loop
  says: ['role "shop" does not exist', exited with code 1]
  lacks: [hunter2]

- name: init-crash
  pod:
    initContainers:
      - {name: migrate, image: images.test/busybox:1, command: [sh, -c, 'sleep 4; echo "error: column exists"; exit 3']}
  states: [terminated, waiting, running]
  code: crash-loop
  says: [init container migrate, column exists]

- name: sidecar-crash
  pod:
    initContainers:
      - name: proxy
        image: images.test/busybox:1
        restartPolicy: Always
        command: [sh, -c, 'sleep 4; echo "panic: no upstream"; exit 2']
  states: [terminated, waiting, running]
  code: crash-loop
  says: [sidecar proxy, no upstream]

- name: termination-message
  script: echo noise; echo 'the licence has expired' >/dev/termination-log; exit 9
  code: crash-loop
  says: ['termination message: the licence has expired']

- name: segmentation-fault
  script: exit 139
  code: crash-loop
  says: [SIGSEGV]

- name: exit-zero
  script: echo daemonized
  code: exits-at-once
  says: [daemonized]

- name: out-of-memory
  container: {command: [tail, /dev/zero], resources: {limits: {memory: 16Mi}}}
  code: out-of-memory
  says: [16Mi]

- name: no-such-program
  container: {command: [/app/server]}
  code: cannot-start
  says: [/app/server]

- name: read-only-root
  script: touch /state || exit 1; sleep 999
  container: {securityContext: {readOnlyRootFilesystem: true}}
  code: crash-loop
  says: [Read-only file system]

- name: post-start
  container: {lifecycle: {postStart: {exec: {command: [sh, -c, exit 7]}}}}
  code: failing-lifecycle-hook
  says: [postStart]

- name: post-start-hangs
  container: {lifecycle: {postStart: {exec: {command: [sleep, "9999"]}}}}
  code: failing-lifecycle-hook
  says: [postStart hook of main to return]

- name: liveness
  container: {livenessProbe: {tcpSocket: {port: 81}, periodSeconds: 1, failureThreshold: 2}}
  code: failing-probe
  says: [liveness, "81"]

- name: startup-probe
  container: {startupProbe: {exec: {command: [test, -e, /started]}, periodSeconds: 1, failureThreshold: 2}}
  code: failing-probe
  says: [startup probe]

- name: readiness-404
  script: httpd -p 8080 -h /tmp; sleep 999
  container: {readinessProbe: {httpGet: {port: 8080, path: /healthz}, periodSeconds: 1}}
  code: failing-probe
  says: ["404", /healthz]

- name: slow-start
  container: {startupProbe: {exec: {command: [test, -e, /started]}, periodSeconds: 2, failureThreshold: 900}}
  code: starting
  says: [as configured, for up to another]
  heals: true

- name: slow-shutdown
  kind: Pod
  script: trap '' TERM; sleep 9999
  pod: {terminationGracePeriodSeconds: 3600}
  then: [wait --for=condition=Ready --timeout=140s pod/web, delete --wait=false pod/web]
  code: shutting-down
  says: [of grace left]
  heals: true

- name: evicted
  kind: Pod
  script: head -c 3000000 /dev/zero >/cache/blob; sleep 999
  container: {volumeMounts: [{name: cache, mountPath: /cache}]}
  pod: {volumes: [{name: cache, emptyDir: {sizeLimit: 1Mi}}]}
  code: evicted
  says: [cache, 1Mi]

- name: image-and-secret
  container: {image: "127.0.0.1:1/web:1", envFrom: [{secretRef: {name: db}}]}
  code: missing-secret
  says: [Secret db, unpullable-image, "127.0.0.1:1/web:1"]

- name: image-never-pulled
  container: {image: images.test/absent:1, imagePullPolicy: Never}
  code: unpullable-image
  says: [images.test/absent:1]

- name: missing-key
  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: b}}]
  container: {env: [{name: URL, valueFrom: {configMapKeyRef: {name: settings, key: url}}}]}
  code: bad-config
  says: [key url]

- name: missing-secret-volume
  container: {volumeMounts: [{name: tls, mountPath: /tls}]}
  pod: {volumes: [{name: tls, secret: {secretName: web-tls}}]}
  code: missing-secret
  says: [web-tls]

- name: missing-csi-driver
  container: {volumeMounts: [{name: keys, mountPath: /keys}]}
  pod: {volumes: [{name: keys, csi: {driver: vault.example.com}}]}
  code: mount-failed
  says: [vault.example.com]

- name: forbidden-sysctl
  kind: Pod
  pod: {securityContext: {sysctls: [{name: net.core.somaxconn, value: "1024"}]}}
  code: rejected-by-node
  says: [net.core.somaxconn]

- name: runtime-handler
  objects: [{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: "@"}, handler: gvisor}]
  pod: {runtimeClassName: "@"}
  code: sandbox-failed
  says: [gvisor]

- name: host-port-held-by-old-pod
  container: {ports: [{containerPort: 80, hostPort: 31080}]}
  then: [rollout status deployment/web, set image deployment/web main=images.test/busybox:2]
  code: unschedulable
  says: ["31080", old pod]

- name: other-scheduler
  pod: {schedulerName: volcano}
  code: no-scheduler
  says: [volcano]

- name: missing-node
  kind: Pod
  pod: {nodeName: node-9}
  code: missing-node
  says: [node-9]

- name: node-affinity
  pod:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [gpu]}]}]
  code: unschedulable
  says: [pool, gpu]

- name: spread
  pod:
    topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: example.com/rack, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}
  code: unschedulable
  says: [example.com/rack]

- name: extended-resource
  container: {resources: {limits: {example.com/gpu: 1}}}
  code: unschedulable
  says: [example.com/gpu]

- name: limit-range
  objects:
    - {apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, max: {cpu: 100m}}]}}
  container: {resources: {limits: {cpu: "1"}}}
  code: admission-refusal
  says: [LimitRange, 100m]

- name: provisioner-down
  objects:
    - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: "@"}, provisioner: disks.example.com}
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec: {storageClassName: "@", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  pod: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}
  code: unbound-claim
  says: [disks.example.com]

- name: failed-job
  kind: Job
  script: 'echo "ERROR: relation orders is locked"; exit 1'
  spec: {backoffLimit: 0}
  code: failed-job
  says: [relation orders is locked]

- name: service-of-crashing-pods
  script: 'echo "fatal: bad flag --prot"; exit 2'
  container: {readinessProbe: {tcpSocket: {port: 80}}}
  objects: [{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}]
  target: service/web
  code: crash-loop
  says: [bad flag]

- name: budget-of-unready-pods
  container: {readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 1}}
  objects:
    - apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: web}
      spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
  target: poddisruptionbudget/web
  code: failing-probe
  says: [readiness]

- name: long-stack-dump
  script: |
    echo 'fatal error: concurrent map writes'
    for n in $(seq 150); do printf 'goroutine %s [select]:\nmain.serve()\n\t/app/main.go:9\n' $n; done
    exit 2
  code: crash-loop
  says: [concurrent map writes]

- name: probe-too-slow
  container: {readinessProbe: {exec: {command: [sleep, "3"]}, periodSeconds: 1}}
  code: failing-probe
  says: [timeout of 1s, timeoutSeconds]

- name: probe-without-its-program
  container: {readinessProbe: {exec: {command: [curl, localhost]}, periodSeconds: 1}}
  code: failing-probe
  says: [its image has no curl]

- name: probe-of-an-unknown-port-name
  container: {ports: [{name: web, containerPort: 80}], readinessProbe: {httpGet: {port: http}, periodSeconds: 1}}
  code: failing-probe
  says: [no port is named http]

- name: listens-on-loopback
  script: httpd -p 127.0.0.1:8080; echo 'Listening on 127.0.0.1:8080'; sleep 999
  container: {readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}}
  code: failing-probe
  says: [127.0.0.1:8080 only, 0.0.0.0]

- name: warming-up
  script: echo 'warming the cache'; sleep 999
  container: {readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, failureThreshold: 1}}
  code: starting
  says: [by its log]
  heals: true

- name: memory-limit-without-unit
  container: {resources: {limits: {memory: 128m}}}
  code: bad-config
  says: [128Mi]

- name: sub-path-typo
  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: files}}]
  container: {volumeMounts: [{name: files, mountPath: /bin/busybox, subPath: typo}]}
  pod: {volumes: [{name: files, configMap: {name: files}}]}
  code: cannot-start
  says: [subPath typo]
